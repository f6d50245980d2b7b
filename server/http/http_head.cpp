#include "server/http/http_head.hpp"

#include <charconv>

namespace troupe::server {

std::optional<uint64_t> header_number(std::string_view text) {
  uint64_t number = UINT64_MAX;
  if (text.empty() || std::from_chars(text.begin(), text.end(), number).ptr != text.end())
    return std::nullopt;
  return number;
}

}  // namespace troupe::server
