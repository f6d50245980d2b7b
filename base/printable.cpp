#include "base/printable.hpp"

#include <array>
#include <bit>
#include <cstdint>

#include <fmt/core.h>

namespace troupe::core {
namespace {

// The bytes of the character that the text starts with; 0 unless it is well formed and prints.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  // Below these lie the second set of controls, and forms that are longer than they need be.
  constexpr std::array<uint32_t, 3> kLeast = {0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool is_barred_from_xml = code == 0xFFFE || code == 0xFFFF;
  return code < kLeast[length - 2] || code > 0x10FFFF || is_surrogate || is_barred_from_xml
             ? 0
             : length;
}

}  // namespace

std::string printable(std::string_view name) {
  std::string shown;
  while (!name.empty()) {
    const size_t length = printable_length(name);
    if (length > 0)
      shown += name.substr(0, length);
    else
      shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(name[0]));
    name.remove_prefix(length > 0 ? length : 1);
  }
  return shown;
}

std::string printable_message(std::string_view message) {
  constexpr std::string_view kFurtherLine = "\n  ";
  std::string shown;
  for (;;) {
    const size_t end = message.find(kFurtherLine);
    shown += printable(message.substr(0, end));
    if (end == std::string_view::npos) return shown;
    shown += kFurtherLine;
    message.remove_prefix(end + kFurtherLine.size());
  }
}

}  // namespace troupe::core
