#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/checkpoint/decoder/decoder_tensors.hpp"
#include "formats/checkpoint/decoder/description.hpp"
#include "graph/step_form.hpp"

namespace troupe::core {

// Writes one part of a decoder's step, such as a layer, and names its nodes after it. Values are
// float32, with the step's rows on their first axis.
class StepWriter {
 public:
  StepWriter(StepBuilder& step, const DecoderDescription& decoder, DecoderTensors tensors,
             std::string name);
  StepWriter of_layer(int64_t layer) const;

  const DecoderDescription& decoder() const { return decoder_; }
  const DecoderTensors& tensors() const { return tensors_; }
  const Operand& input(StepInput which) const { return step_.input(which); }

  Operand constant(const Tensor& tensor) const;
  Operand scalar(double number) const;

  Operand apply(const Operation& operation, Operands inputs) const;
  Operands apply_for_all(const Operation& operation, Operands inputs) const;
  Operands apply_with_state(const Operation& operation, const PoolKind& pool,
                            const Operands& inputs) const;

  Operand add(const Operand& a, const Operand& b) const { return apply({"Add"}, {a, b}); }
  Operand multiply(const Operand& a, const Operand& b) const { return apply({"Mul"}, {a, b}); }
  Operand scale(const Operand& x, double factor) const;
  Operand activate(const Operand& x) const { return apply(decoder_.activation, {x}); }

  // Gives each row this shape.
  Operand reshape(const Operand& x, std::vector<int64_t> row_shape) const;
  // Along the last axis.
  Operand slice(const Operand& x, int64_t first, int64_t count) const;
  Operand concatenate(Operands parts) const;

  Operand project(const Operand& x, const PackedMatrix& matrix, const Tensor& bias = {}) const;
  Operand project(const Operand& x, const Projection& projection) const;
  Operand project(const Operand& x, const Names& names, int64_t outputs, int64_t inputs) const;
  // By troupe.GroupedLinear.
  Operand project_slots(const Operand& x, const std::vector<Matrix>& matrices,
                        const Operand& choices = nullptr, const Operand& weights = nullptr) const;
  // The rows of a table for the step's tokens.
  Operand embed(const PackedMatrix& table) const;

  // RMS norms along the last axis.
  Operand normalize(const Operand& x, const Names& names, int64_t size) const;
  Operand normalize(const Operand& x, const Tensor& scales, double epsilon) const;

 private:
  Origin origin_of(const Operation& operation) const;

  StepBuilder& step_;
  const DecoderDescription& decoder_;
  DecoderTensors tensors_;
  std::string name_;
  mutable int nodes_ = 0;
};

Tensor filled(int64_t size, double number);

}  // namespace troupe::core
