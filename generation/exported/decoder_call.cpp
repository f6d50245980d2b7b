#include "generation/exported/decoder_call.hpp"

namespace troupe::core {

// Function values know functions by their numbers, so only the entry moves.
DecoderCall::DecoderCall(Program model, const Decoder& decoder, Logits logits, Program& program)
    : decoder_(decoder),
      logits_(logits),
      inputs_(std::move(model.inputs)),
      output_count_(model.outputs.size()) {
  program.functions = std::move(model.functions);
  callee_ = FunctionBuilder::reserve(program);
  std::swap(program.functions[Program::kEntry], program.functions[callee_]);
}

Operands DecoderCall::add_to(FunctionBuilder& function, const Operand& tokens,
                             const Operands& caches, bool uses_cache) const {
  const auto apply = [&](Operation operation, Operands inputs) {
    return function.apply({"generate"}, std::move(operation), std::move(inputs));
  };
  const Operand past = size_of_axis(function, caches[0], decoder_.caches[0].axis);
  const Operand total = apply({"Add"}, {past, size_of_axis(function, tokens, 1)});
  const Operand positions = apply(
      {"Range"}, {apply({"Squeeze"}, {past}), apply({"Squeeze"}, {total}), integer_operand(1)});

  auto cache = caches.begin();
  const auto argument_for = [&](Decoder::Role role, const Port& port) -> Operand {
    const Operation cast = Operation::cast_to(port.declared.type);
    switch (role) {
      case Decoder::Role::kTokens:
        return apply(cast, {tokens});
      case Decoder::Role::kMask:
        return apply({"ConstantOfShape", {{"value", single_element(port, 1).reshaped({1})}}},
                     {apply({"Concat", {{"axis", int64_t{0}}}}, {integer_operand(1, {1}), total})});
      case Decoder::Role::kPositions:
        return apply(cast, {apply({"Unsqueeze"}, {positions, integer_operand(0, {1})})});
      case Decoder::Role::kCachePositions:
        return apply(cast, {positions});
      case Decoder::Role::kLogitsToKeep:
        return tensor_operand(single_element(port, logits_ == Logits::kOfLastToken ? 1 : 0));
      case Decoder::Role::kUseCache:
        return tensor_operand(single_element(port, uses_cache ? 1 : 0));
      case Decoder::Role::kPast:
        return *cache++;
      case Decoder::Role::kDefault:
        break;
    }
    return tensor_operand(port.fallback);
  };
  Operands arguments;
  arguments.reserve(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i)
    arguments.push_back(argument_for(decoder_.roles[i], inputs_[i]));
  return function.add_call({"decoder", {"Call"}}, nullptr, {{callee_, arguments}}, output_count_);
}

Operand size_of_axis(FunctionBuilder& function, const Operand& tensor, int64_t axis) {
  return function.apply({"generate"}, {"Shape", {{"start", axis}, {"end", axis + 1}}}, {tensor});
}

Operand tensor_operand(const Tensor& tensor) {
  return constant_operand("constant", Weight::of(tensor));
}

}  // namespace troupe::core
