#pragma once

#include <cstdint>
#include <optional>

#include "analysis/rewrites/editor.hpp"

// What the rewrites of quantised models look for.
namespace troupe::core {

// How bytes stand for float32 numbers, with one constant scale and zero point for all of them.
struct ByteScale {
  ElementType type;
  float scale;  // positive, and so ordinary that no byte overflows or underflows
  int32_t zero;

  VariableId scale_constant(Editor& editor) const;
  VariableId zero_constant(Editor& editor) const;
  VariableId quantize(Editor& editor, VariableId floats) const;
  VariableId dequantize(Editor& editor, VariableId bytes) const;

  friend bool operator==(const ByteScale&, const ByteScale&) = default;
};

// Of a QuantizeLinear, or a DequantizeLinear, that has such a scale.
std::optional<ByteScale> as_quantization(const Editor& editor, const Node* node);
std::optional<ByteScale> as_dequantization(const Editor& editor, const Node* node);

struct ScaledBytes : ByteScale {
  VariableId bytes;
};

// What such a DequantizeLinear made the floats from.
std::optional<ScaledBytes> dequantized_from(const Editor& editor, VariableId floats);

}  // namespace troupe::core
