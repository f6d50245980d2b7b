#include "cluster/hosts/dotted_keys.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace troupe::core {
namespace {

// Of the string that starts the text. The parser stops at one that is not closed.
size_t length_of_string(std::string_view text) {
  constexpr size_t kLongMark = 3;
  const char quote = text[0];
  const bool is_multiline = text.starts_with(std::string(kLongMark, quote));
  const std::string_view mark = text.substr(0, is_multiline ? kLongMark : 1);
  size_t end = mark.size();
  while (end < text.size() && !text.substr(end).starts_with(mark))
    end += quote == '"' && text[end] == '\\' ? 2 : 1;
  // A multiline string's own last characters may be quotes too.
  return std::min(is_multiline ? text.find_first_not_of(quote, end) : end + 1, text.size());
}

}  // namespace

void refuse_long_dotted_keys(std::string_view toml) {
  constexpr std::string_view kSeparators = "=,[]{}\n";
  int dots = 0;
  for (size_t at = 0; at < toml.size();) {
    const char letter = toml[at];
    if (kSeparators.find(letter) != std::string_view::npos) dots = 0;
    if (letter == '.' && ++dots > 1)
      throw InputError("line {}: no key or number has several dots; an address needs quotes",
                       1 + std::ranges::count(toml.substr(0, at), '\n'));
    if (letter == '#')
      at = toml.find('\n', at);
    else
      at += letter == '"' || letter == '\'' ? length_of_string(toml.substr(at)) : 1;
  }
}

}  // namespace troupe::core
