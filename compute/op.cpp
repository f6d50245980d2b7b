#include "compute/op.hpp"

#include <algorithm>

namespace troupe::core {

const Fact& InputFacts::operator[](size_t index) const {
  static const Fact none = Fact::none();
  return index < size() ? *facts_[index] : none;
}

const Value& Inputs::nothing() {
  static const Value none;
  return none;
}

double Op::cost(InputFacts in, std::span<const Fact> out) const {
  double largest = 0;
  for (size_t i = 0; i < in.size(); ++i) largest = std::max(largest, estimated_elements(in[i]));
  for (const Fact& fact : out) largest = std::max(largest, estimated_elements(fact));
  return largest;
}

double estimated_elements(const Fact& fact) {
  double count = 1;
  if (fact.shape.has_rank())
    for (const Dim& dim : fact.shape.dims())
      if (dim.is_constant()) count *= dim.constant();
  return count;
}

}  // namespace troupe::core
