#pragma once

#include <compare>
#include <string_view>

#include "text/jinja/value.hpp"

// Python's operators, which throw where Python's do.
namespace troupe::core::jinja {

using Operator = Value (*)(const Value& left, const Value& right);

// By its spelling, such as "//", "<=" or "not in".
Operator binary_operator(std::string_view spelling);

Value add(const Value& left, const Value& right);
Value multiply(const Value& left, const Value& right);
Value remainder(const Value& left, const Value& right);

bool are_equal(const Value& left, const Value& right);
std::partial_ordering compare(const Value& left, const Value& right);
bool contains(const Value& container, const Value& element);

}  // namespace troupe::core::jinja
