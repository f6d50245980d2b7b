#include "graph/step_form.hpp"

#include <algorithm>

namespace troupe::core {

std::string pages_symbol(int64_t pool) {
  return "pages_" + std::to_string(pool);
}

StepBuilder::StepBuilder()
    : function_(decoder_.program, FunctionBuilder::reserve(decoder_.program), "a decoder's step") {
  add_input("tokens", kInt64, kRowsSymbol);
  add_input("positions", kInt64, kRowsSymbol);
  add_input("regimes", kInt64, kRowsSymbol);
  add_input("kept_rows", kInt64, kKeptSymbol);
}

Operands StepBuilder::apply_with_state(const Origin& origin, Operation operation,
                                       const PoolKind& pool, const Operands& inputs) {
  const int64_t index = std::ranges::find(decoder_.pools, pool) - decoder_.pools.begin();
  if (index == std::ssize(decoder_.pools)) {
    decoder_.pools.push_back(pool);
    add_input("table_" + std::to_string(index), kInt32, "entries_" + std::to_string(index));
  }
  operation.attributes["pool"] = index;
  if (pool.window != 0) operation.attributes["window"] = pool.window;
  return function_.add_node({origin.name, std::move(operation)},
                            joined({parameters_[kStepFirstTable + index]}, inputs));
}

StepDecoder StepBuilder::finish(const Operand& logits) && {
  function_.finish(parameters_, {logits});
  decoder_.program.outputs = {{"logits", Fact::any()}};
  return std::move(decoder_);
}

void StepBuilder::add_input(const std::string& name, ElementType type, const std::string& size) {
  decoder_.program.inputs.push_back({name, {type, Dims{Dim::symbol(size)}}});
  parameters_.push_back(function_.define(name));
}

}  // namespace troupe::core
