#pragma once

#include <set>
#include <string>

#include "base/json.hpp"

namespace troupe::core::answer {

// Names such as "string" and "null". Integers count as "number".
using TypeNames = std::set<std::string>;

// The types that a tool's schema names for one of its parameters, which may be none.
TypeNames types_of_parameter(const Json& schema, const std::string& name);

// Null if it is missing, or if `object` is no object.
const Json& member_of(const Json& object, const std::string& name);

}  // namespace troupe::core::answer
