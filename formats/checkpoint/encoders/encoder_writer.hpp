#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint/checkpoint_weights.hpp"
#include "formats/checkpoint/encoders/description.hpp"

namespace troupe::core {

// Writes one module of an encoder, such as a layer. Its nodes are named after that module, and its
// tensors are found below it, with or without the family's prefix. The outermost has no name.
class EncoderWriter {
 public:
  EncoderWriter(FunctionBuilder& function, const EncoderDescription& encoder,
                CheckpointWeights& weights, std::string module = {});
  EncoderWriter of_module(std::string module) const;

  const EncoderDescription& encoder() const { return encoder_; }

  Operand constant(const Tensor& tensor) const;
  Operand scalar(double number) const;
  Operand list(const std::vector<int64_t>& integers) const;
  // Of an embedding, as [rows, columns].
  Operand table(const std::string& name, int64_t rows, int64_t columns) const;

  Operand apply(const Operation& operation, Operands inputs) const;
  Operand cast(const Operand& x, ElementType type) const;
  // The first `count` along axis 1.
  Operand leading(const Operand& x, int64_t count) const;

  Operand project(const Operand& x, const std::string& name, int64_t outputs, int64_t inputs,
                  bool has_bias = true) const;
  Operand layer_norm(const Operand& x, const std::string& name) const;

 private:
  std::string find(const std::string& name) const;
  Operand norm_parameter(const std::string& name, const std::string& old_name) const;

  FunctionBuilder& function_;
  const EncoderDescription& encoder_;
  CheckpointWeights& weights_;
  std::string module_;
  mutable int nodes_ = 0;
};

}  // namespace troupe::core
