#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "graph/fact.hpp"
#include "graph/operation.hpp"

// A short notation, so that a test case is one row of a table.
//
//   fact:       f32[n,?,3]   f32[...]   i64[2]{n,4}   seq<f32[2]>   none
//   value:      f32[2]{1,2.5}   bool[]{1}   str[2]{a,b}   seq(i64[]{1};i64[]{2})   none
//   operation:  Add   Softmax-11 axis=1   Pad mode=edge   Split:2 axis=0   troupe.Partial
//
// Types are f16, f32, f64, bf16, i8 to i64, u8 to u64, bool, str, or NumPy's names. After an
// operator, -N is its opset and :N its number of outputs. An attribute is an integer, a number
// with a point, a word, a [list] of one of those, or a value.
namespace troupe::core {

Fact parse_fact(std::string_view text);
Value parse_value(std::string_view text);
Operation parse_operation(std::string_view text);

// In the same notation. Floats get five significant digits.
std::string show(const Fact& fact);
std::string show(const Value& value);
std::string show(const std::vector<Value>& values);  // separated by spaces

// The outputs, separated by spaces, or else the error's message.
std::string inferred(std::string_view operation, const std::vector<std::string_view>& facts);
std::string computed(std::string_view operation, const std::vector<std::string_view>& values);

}  // namespace troupe::core
