#include <atomic>

#include "api/bridge.hpp"

namespace troupe {
namespace core {

struct EagerState {
  explicit EagerState(size_t capacity) : cache(capacity) {}

  InferenceCache cache;
  std::atomic<int64_t> kernels_run{0};
};

}  // namespace core

namespace {

struct OperandValue {
  std::optional<Value> operator()(const ValueType&) const { return std::nullopt; }
  std::optional<Value> operator()(const auto& value) const { return value; }
};

core::Facts facts_of(const std::vector<Operand>& operands) {
  core::Facts facts;
  for (const Operand& operand : operands) {
    if (const auto* type = std::get_if<ValueType>(&operand))
      facts.push_back(core::inner(*type));
    else if (const auto* tensor = std::get_if<Tensor>(&operand))
      facts.push_back(core::Fact::constant(core::Access::inner(*tensor)));
    else
      facts.push_back(core::Fact::outline(core::inner(*std::visit(OperandValue(), operand))));
  }
  return facts;
}

template <class Body>
auto naming(const Operator& op, const Body& body) {
  return core::guarded([&] {
    const core::PreparedOperator& prepared = core::Access::inner(op);
    try {
      return body(prepared.keyed);
    } catch (const core::Error& error) {
      throw error.within(to_string(prepared.operation));
    }
  });
}

}  // namespace

Eager::Eager(size_t cache_capacity) : state_(std::make_shared<core::EagerState>(cache_capacity)) {}

std::vector<Value> Eager::run(const Operator& op, const std::vector<Value>& inputs) const {
  return naming(op, [&](const core::KeyedKernel& keyed) {
    std::vector<core::Value> values;
    values.reserve(inputs.size());
    for (const Value& input : inputs) values.push_back(core::inner(input));
    const std::shared_ptr<const core::Facts> facts = state_->cache.infer(keyed, values);
    if (!all_known(*facts) && !keyed.kernel.has(core::kView)) ++state_->kernels_run;
    return core::outer(keyed.kernel.run(values, *facts));
  });
}

std::vector<ValueType> Eager::infer(const Operator& op, const std::vector<Operand>& inputs) const {
  return naming(op, [&](const core::KeyedKernel& keyed) {
    const std::shared_ptr<const core::Facts> facts = state_->cache.infer(keyed, facts_of(inputs));
    std::vector<ValueType> types;
    for (const core::Fact& fact : *facts) types.push_back(core::outer(fact));
    return types;
  });
}

std::vector<Value> Eager::fold(const Operator& op, const std::vector<Operand>& inputs) const {
  std::vector<Value> values;
  for (const Operand& input : inputs)
    if (std::optional<Value> value = std::visit(OperandValue(), input)) values.push_back(*value);
  const bool is_random = core::Access::inner(op).keyed.kernel.has(core::kNeverFolded);
  if (values.size() == inputs.size() && !is_random) return run(op, values);

  return naming(op, [&](const core::KeyedKernel& keyed) {
    if (is_random) throw core::InputError("it cannot be folded, since its result is random");
    const std::shared_ptr<const core::Facts> facts = state_->cache.infer(keyed, facts_of(inputs));
    if (all_known(*facts)) return core::outer(keyed.kernel.run({}, *facts));
    const auto unknown = std::ranges::find_if(
        inputs, [](const Operand& input) { return std::holds_alternative<ValueType>(input); });
    throw core::InputError("it cannot be folded, since the value of input {} is unknown",
                           unknown - inputs.begin());
  });
}

Eager::Counts Eager::counts() const {
  const core::InferenceCache::Counts counts = state_->cache.counts();
  return {counts.hits, counts.misses, counts.entries, state_->kernels_run};
}

void Eager::clear_cache() const {
  state_->cache.clear();
}

}  // namespace troupe
