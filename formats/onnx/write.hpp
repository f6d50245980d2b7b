#pragma once

#include <string>

#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

// A ModelProto with its weights inside. Throws if that is more than the format allows.
//
// ONNX's checker wants a type with a rank on each input and output of the main graph, and an opset
// for each domain that is used; these are written as they are given.
std::string encode_model(const Model& model);

}  // namespace troupe::core::onnx
