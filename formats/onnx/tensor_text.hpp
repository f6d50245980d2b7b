#pragma once

#include "formats/onnx/external_data.hpp"
#include "formats/onnx/scanner.hpp"
#include "graph/fact.hpp"

// Types and tensors in ONNX's text syntax.
namespace troupe::core::onnx {

bool names_a_type(std::string_view word);

// Such as `float[N,3]` or `seq(int64)`. `float` is a scalar, and `float[]` has any rank.
Fact parse_type(Scanner& scanner);

// Such as `["key": "value"]`.
std::map<std::string, std::string> parse_entries(Scanner& scanner);

// What follows a tensor's type: its elements in braces, or the entries of its external data.
Tensor parse_tensor(Scanner& scanner, const Fact& fact, ExternalData& external);

}  // namespace troupe::core::onnx
