#pragma once

#include <string>

#include "base/json.hpp"

// The values of a schema's keywords. One of the wrong kind is an InputError.
namespace troupe::core::masking {

const Json::array_t& as_list(const Json& value);
const Json::object_t& as_object(const Json& value);
const std::string& as_string(const Json& value);
bool as_flag(const Json& value);
long double as_number(const Json& value);
int32_t as_count(const Json& value);
// JsonType's bits, for one name or a list of them.
unsigned as_types(const Json& value);

// The same for 1 and 1.0, and for objects whatever their order. A string's is its JSON.
std::string canonical_text(const Json& value);

}  // namespace troupe::core::masking
