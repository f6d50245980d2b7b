#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::server {

// A request's head as cpp-httplib can safely be given it. Throws a Refusal for lines that it would
// skip or misread, since a proxy in front might then see the request end elsewhere.
std::string tamed_head(std::string_view head);

std::string lower_case(std::string_view text);
// Nothing but decimal digits. Too many of them give the largest number.
std::optional<uint64_t> header_number(std::string_view text);

}  // namespace troupe::server
