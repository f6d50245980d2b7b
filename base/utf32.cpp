#include "base/utf32.hpp"

#include <cwchar>
#include <locale>

namespace troupe::core {
namespace {

using Utf32Converter = std::codecvt<char32_t, char8_t, std::mbstate_t>;

const Utf32Converter& utf32_converter() {
  return std::use_facet<Utf32Converter>(std::locale::classic());
}

// Runs one direction of the converter, and replaces each unit at which it stops.
template <class To, class From, class Convert>
std::basic_string<To> convert_replacing(std::basic_string_view<From> from, size_t growth,
                                        std::basic_string_view<To> replacement, Convert convert) {
  std::basic_string<To> to(from.size() * growth, To());
  const From* from_end = from.data() + from.size();
  To* written = to.data();
  for (const From* read = from.data(); read != from_end;) {
    std::mbstate_t state{};
    (utf32_converter().*convert)(state, read, from_end, read, written, to.data() + to.size(),
                                 written);
    if (read == from_end) break;
    written += replacement.copy(written, replacement.size());
    ++read;
  }
  to.resize(written - to.data());
  return to;
}

}  // namespace

std::string to_utf8(std::u32string_view characters) {
  constexpr size_t kLongestEncoding = 4;
  const std::u8string utf8 =
      convert_replacing<char8_t>(characters, kLongestEncoding, u8"\uFFFD", &Utf32Converter::out);
  return {utf8.begin(), utf8.end()};
}

std::u32string to_utf32(std::string_view utf8) {
  const std::u8string units(utf8.begin(), utf8.end());
  return convert_replacing<char32_t, char8_t>(units, 1, U"\uFFFD", &Utf32Converter::in);
}

}  // namespace troupe::core
