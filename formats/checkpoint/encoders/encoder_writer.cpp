#include "formats/checkpoint/encoders/encoder_writer.hpp"

namespace troupe::core {

EncoderWriter::EncoderWriter(FunctionBuilder& function, const EncoderDescription& encoder,
                             CheckpointWeights& weights, std::string module)
    : function_(function), encoder_(encoder), weights_(weights), module_(std::move(module)) {}

EncoderWriter EncoderWriter::of_module(std::string module) const {
  return {function_, encoder_, weights_, std::move(module)};
}

Operand EncoderWriter::constant(const Tensor& tensor) const {
  return constant_operand(module_ + "/constant", Weight::of(tensor));
}

Operand EncoderWriter::scalar(double number) const {
  return constant(Tensor::scalar(static_cast<float>(number)));
}

Operand EncoderWriter::list(const std::vector<int64_t>& integers) const {
  return constant(Tensor::list(integers));
}

Operand EncoderWriter::table(const std::string& name, int64_t rows, int64_t columns) const {
  return weights_.floats(find(name + ".weight"), {rows, columns});
}

Operand EncoderWriter::apply(const Operation& operation, Operands inputs) const {
  const std::string name = fmt::format("{}/{}_{}", module_, operation.type, nodes_++);
  return function_.add_node({name, operation}, std::move(inputs))[0];
}

Operand EncoderWriter::cast(const Operand& x, ElementType type) const {
  return apply(Operation::cast_to(type), {x});
}

Operand EncoderWriter::leading(const Operand& x, int64_t count) const {
  return apply({"Slice"}, {x, list({0}), list({count}), list({1})});
}

Operand EncoderWriter::project(const Operand& x, const std::string& name, int64_t outputs,
                               int64_t inputs, bool has_bias) const {
  Operands operands = {x, weights_.matrix(find(name + ".weight"), outputs, inputs).packed()};
  if (has_bias) operands.push_back(weights_.floats(find(name + ".bias"), {outputs}));
  return apply(Operation::own("Linear", {{"columns", outputs}}), operands);
}

Operand EncoderWriter::layer_norm(const Operand& x, const std::string& name) const {
  return apply({"LayerNormalization", {{"epsilon", static_cast<float>(encoder_.epsilon)}}},
               {x, norm_parameter(name + ".weight", name + ".gamma"),
                norm_parameter(name + ".bias", name + ".beta")});
}

std::string EncoderWriter::find(const std::string& name) const {
  const std::string bare = module_.empty() ? name : module_ + "." + name;
  return weights_.has(encoder_.prefix + bare) ? encoder_.prefix + bare : bare;
}

Operand EncoderWriter::norm_parameter(const std::string& name, const std::string& old_name) const {
  return weights_.floats(find(weights_.has(find(old_name)) ? old_name : name), {encoder_.width});
}

}  // namespace troupe::core
