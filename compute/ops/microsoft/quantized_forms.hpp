#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/element_type.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

// An operator written with others. Values are numbered: first its inputs, then the outputs of each
// step. The last is its result.
struct Expansion {
  static constexpr int kAbsent = -1;

  struct Step {
    Operation operation;
    std::vector<int> operands;
  };

  std::vector<Step> steps;

  // apply(operation, operands) gives a step's outputs.
  template <class T, class Apply>
  T evaluate(std::vector<T> values, const T& absent, const Apply& apply) const {
    for (const Step& step : steps) {
      std::vector<T> operands;
      operands.reserve(step.operands.size());
      for (const int index : step.operands)
        operands.push_back(index == kAbsent ? absent : values[index]);
      for (const T& output : apply(step.operation, std::move(operands))) values.push_back(output);
    }
    return values.back();
  }
};

// An operator on quantised tensors, as a float one between DequantizeLinear and QuantizeLinear.
// An input that is omitted has the type kUndefined. Nothing for any other operator.
std::optional<Expansion> expand_quantized(const Operation& operation,
                                          std::span<const ElementType> inputs);

}  // namespace troupe::core
