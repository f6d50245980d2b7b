#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.hpp"

// Numbers as Python reads and writes them.
namespace troupe::core::jinja {

// These give nothing if the whole text is no such number.
std::optional<Integer> parse_integer(std::string_view text);
std::optional<double> parse_float(std::string_view text);
std::string float_text(double number);

// These throw where the result needs more than 128 bits.
Integer checked_sum(Integer left, Integer right);
Integer checked_product(Integer left, Integer right);
Integer truncated(double number);

}  // namespace troupe::core::jinja
