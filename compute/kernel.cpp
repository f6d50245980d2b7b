#include "compute/kernel.hpp"

#include <algorithm>

#include "compute/kernels/convert.hpp"
#include "compute/pointers_to.hpp"

namespace troupe::core {
namespace {

bool holds_narrow_floats(const Value& value) {
  return value.is_tensor() && is_narrow_float(value.tensor().type());
}

void check_input_count(const OpSpec::Range& range, size_t count) {
  if (std::cmp_less(count, range.least))
    throw ModelError("it needs at least {} inputs, and has {}", range.least, count);
  if (std::cmp_greater(count, range.most))
    throw ModelError("it takes at most {} inputs, and has {}", range.most, count);
}

}  // namespace

Kernel::Kernel(const Operation& operation) : output_count_(operation.output_count) {
  const OpEntry* entry = OpTable::all().find(operation);
  if (entry == nullptr)
    throw ModelError("operator {} (opset {}) is not supported", operation, operation.version);
  spec_ = &entry->spec;
  op_ = entry->make(operation);
}

bool Kernel::shape_depends_on(size_t input) const {
  return std::ranges::find(spec_->shape_inputs, static_cast<int>(input)) !=
         spec_->shape_inputs.end();
}

Facts Kernel::infer(InputFacts in) const {
  check_input_count(spec_->inputs, in.size());
  bool untyped = false;
  for (size_t i = 0; i < in.size(); ++i) {
    const Fact& fact = in[i];
    untyped |= fact.kind == FactKind::kAny || (fact.is_tensor() && fact.type == kUndefined);
    if (has(kTakesAnyKind) || fact.is_tensor() || fact.kind == FactKind::kAny) continue;
    if (!fact.is_none()) throw ModelError("input {} is {}, not a tensor", i, fact);
    if (std::cmp_less(i, spec_->inputs.least) || spec_->inputs.most == OpSpec::kMany)
      throw ModelError("input {} is missing", i);
  }
  if (untyped) return Facts(output_count_, Fact::any());

  Facts facts = op_->infer(in);
  if (facts.size() < output_count_)
    throw ModelError("it has {} outputs, not {}", facts.size(), output_count_);
  facts.resize(output_count_);
  for (const Fact& fact : facts)
    if (fact.shape.has_rank() && std::ranges::any_of(fact.shape.dims(), [](const Dim& dim) {
          return dim.is_constant() && dim.constant() < 0;
        }))
      throw ModelError("its output would have the shape {}", fact.shape);
  return facts;
}

Facts Kernel::infer(const Facts& in) const {
  return infer(InputFacts(pointers_to(in)));
}

Fact Kernel::describe(size_t input, const Value& value) const {
  if (value.is_tensor() && shape_depends_on(input)) return Fact::constant(value.tensor());
  return Fact::outline(value);
}

Shape Kernel::shape_to_allocate(const Fact& output) {
  const std::optional<Shape> shape = output.shape.concrete();
  // With real inputs, only overflow leaves a size unknown.
  if (!shape) throw LimitError("the size of its output {} overflows", output);
  shape->element_count();
  return *shape;
}

void Kernel::run_widened(Inputs in, Outputs out) const {
  std::vector<Value> inputs(in.size());
  std::vector<Value> outputs(out.size());
  for (size_t i = 0; i < in.size(); ++i)
    inputs[i] = holds_narrow_floats(in.value(i)) ? converted(in[i], kFloat32) : in.value(i);
  for (size_t i = 0; i < out.size(); ++i)
    outputs[i] =
        holds_narrow_floats(out.value(i)) ? Tensor(kFloat32, out[i].shape()) : out.value(i);
  op_->run(Inputs(pointers_to(inputs)), Outputs(pointers_to(outputs)));
  for (size_t i = 0; i < out.size(); ++i)
    if (holds_narrow_floats(out.value(i))) convert(outputs[i].tensor(), out[i]);
}

std::vector<Value> Kernel::run(std::span<const Value> inputs, const Facts& facts) const {
  std::vector<Value> outputs(facts.size());
  if (all_known(facts)) {
    std::ranges::transform(facts, outputs.begin(), &Fact::value);
    return outputs;
  }
  if (has(kView)) return {inputs[0].tensor().reshaped(shape_to_allocate(facts[0]))};
  if (!has(kMakesOutputs)) {
    for (size_t i = 0; i < facts.size(); ++i)
      outputs[i] = Tensor(facts[i].type, shape_to_allocate(facts[i]));
    if (std::ranges::all_of(outputs, [](const Value& v) { return v.tensor().size() == 0; }))
      return outputs;
  }

  std::vector<Value> usable(inputs.begin(), inputs.end());
  for (size_t i = has(kReadsUnaligned) ? 1 : 0; i < usable.size(); ++i)
    if (usable[i].is_tensor() && !usable[i].tensor().is_aligned())
      usable[i] = usable[i].tensor().clone();
  const std::vector<Value*> in = pointers_to(usable);
  const std::vector<Value*> out = pointers_to(outputs);
  if (has(kWidens) && (std::ranges::any_of(inputs, holds_narrow_floats) ||
                       std::ranges::any_of(outputs, holds_narrow_floats)))
    run_widened(Inputs(in), Outputs(out));
  else
    op_->run(Inputs(in), Outputs(out));
  return outputs;
}

std::vector<Value> Kernel::evaluate(std::span<const Value> inputs) const {
  Facts facts;
  facts.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) facts.push_back(describe(i, inputs[i]));
  return run(inputs, infer(facts));
}

bool all_known(const Facts& facts) {
  return std::ranges::all_of(facts, [](const Fact& fact) { return static_cast<bool>(fact.value); });
}

}  // namespace troupe::core
