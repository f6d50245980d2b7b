#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::server {

// Nothing but decimal digits. Too many of them give the largest number.
std::optional<uint64_t> header_number(std::string_view text);

}  // namespace troupe::server
