#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/value.hpp"
#include "graph/fact.hpp"

// The .pb files of ONNX's backend tests. Their bytes do not say which message they are, so the
// declared type does: an OptionalProto, a SequenceProto, or else a TensorProto.
namespace troupe::core::onnx {

// The tensors are aligned. Errors name the path.
Value read_value(const std::filesystem::path& path, const Fact& declared);

std::string encode_value(const Value& value, const Fact& declared, std::string_view name);

}  // namespace troupe::core::onnx
