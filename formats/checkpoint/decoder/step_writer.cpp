#include "formats/checkpoint/decoder/step_writer.hpp"

namespace troupe::core {

StepWriter::StepWriter(StepBuilder& step, const DecoderDescription& decoder, DecoderTensors tensors,
                       std::string name)
    : step_(step), decoder_(decoder), tensors_(std::move(tensors)), name_(std::move(name)) {}

StepWriter StepWriter::of_layer(int64_t layer) const {
  return {step_, decoder_, tensors_.of_layer(layer), fmt::format("layers.{}", layer)};
}

Operand StepWriter::constant(const Tensor& tensor) const {
  return tensor ? constant_operand(name_ + "/constant", Weight::of(tensor)) : nullptr;
}

Operand StepWriter::scalar(double number) const {
  return constant(Tensor::scalar(static_cast<float>(number)));
}

Origin StepWriter::origin_of(const Operation& operation) const {
  return {fmt::format("{}/{}_{}", name_, operation.type, nodes_++), operation};
}

Operand StepWriter::apply(const Operation& operation, Operands inputs) const {
  return apply_for_all(operation, std::move(inputs))[0];
}

Operands StepWriter::apply_for_all(const Operation& operation, Operands inputs) const {
  return step_.function().add_node(origin_of(operation), std::move(inputs));
}

Operands StepWriter::apply_with_state(const Operation& operation, const PoolKind& pool,
                                      const Operands& inputs) const {
  return step_.apply_with_state(origin_of(operation), operation, pool, inputs);
}

Operand StepWriter::scale(const Operand& x, double factor) const {
  return factor == 1 ? x : multiply(x, scalar(factor));
}

Operand StepWriter::reshape(const Operand& x, std::vector<int64_t> row_shape) const {
  row_shape.insert(row_shape.begin(), -1);
  return apply({"Reshape"}, {x, constant(Tensor::list(row_shape))});
}

Operand StepWriter::slice(const Operand& x, int64_t first, int64_t count) const {
  return apply({"Slice"}, {x, integer_operand(first, {1}), integer_operand(first + count, {1}),
                           integer_operand(-1, {1})});
}

Operand StepWriter::concatenate(Operands parts) const {
  return parts.size() == 1 ? parts[0] : apply({"Concat", {{"axis", -1}}}, std::move(parts));
}

Operand StepWriter::project(const Operand& x, const PackedMatrix& matrix,
                            const Tensor& bias) const {
  Operands inputs = {x, matrix.packed};
  if (bias) inputs.push_back(constant(bias));
  return apply(Operation::own("Linear", {{"columns", matrix.outputs}}), inputs);
}

Operand StepWriter::project(const Operand& x, const Projection& projection) const {
  return project(x, PackedMatrix(projection.matrix), projection.bias);
}

Operand StepWriter::project(const Operand& x, const Names& names, int64_t outputs,
                            int64_t inputs) const {
  return project(x, tensors_.projection(names, outputs, inputs));
}

Operand StepWriter::project_slots(const Operand& x, const std::vector<Matrix>& matrices,
                                  const Operand& choices, const Operand& weights) const {
  Operands inputs = {x, choices, weights};
  for (const Matrix& matrix : matrices) inputs.push_back(matrix.packed());
  return apply(Operation::own("GroupedLinear", {{"columns", matrices[0].row_count()}}), inputs);
}

Operand StepWriter::embed(const PackedMatrix& table) const {
  return apply(Operation::own("GatherColumns", {{"columns", table.outputs}}),
               {table.packed, input(kStepTokens)});
}

Operand StepWriter::normalize(const Operand& x, const Names& names, int64_t size) const {
  Tensor scales = tensors_.read(names, {size});
  for (float& scale : scales.mutable_elements<float>()) scale += decoder_.norm_offset;
  return normalize(x, scales, decoder_.epsilon);
}

Operand StepWriter::normalize(const Operand& x, const Tensor& scales, double epsilon) const {
  return apply({"RMSNormalization", {{"epsilon", static_cast<float>(epsilon)}}},
               {x, constant(scales)});
}

Tensor filled(int64_t size, double number) {
  return Tensor::list(std::vector(size, static_cast<float>(number)));
}

}  // namespace troupe::core
