#include "compute/ops/signature.hpp"

#include <algorithm>

namespace troupe::core::signature {

void expect_type(const Fact& input, std::string_view name,
                 std::initializer_list<ElementType> allowed) {
  if (input.is_none() || std::ranges::find(allowed, input.type) != allowed.end()) return;
  std::string choices;
  for (const ElementType type : allowed)
    choices += (choices.empty() ? "" : " or ") + to_string(type);
  throw ModelError("{} is {}, not {}", name, input.type, choices);
}

void expect_float(const Fact& input, std::string_view name) {
  if (!input.is_none() && !is_float(input.type))
    throw ModelError("{} is {}, not a float type", name, input.type);
}

void expect_shape(const Fact& input, std::string_view name, const Dims& expected) {
  if (!input.shape.has_rank()) return;
  const auto may_equal = [](const Dim& a, const Dim& b) { return !differ(a, b); };
  if (!std::ranges::equal(input.shape.dims(), expected, may_equal))
    throw ModelError("{} has the shape {}, not {}", name, input.shape, SymbolicShape(expected));
}

Dims sizes_of(const Fact& input, std::string_view name, int64_t rank) {
  if (!input.shape.has_rank()) return Dims(rank);
  if (input.shape.rank() != rank)
    throw ModelError("{} has the shape {}, not one of rank {}", name, input.shape, rank);
  return input.shape.dims();
}

Dim count_in(const Fact& input, std::string_view name, int64_t least) {
  expect_type(input, name, {kInt64, kInt32});
  if (differ(input.shape.element_count(), 1))
    throw ModelError("{} has the shape {}, not one element", name, input.shape);
  const std::optional<Dims> elements = input.elements();
  if (!elements) return Dim::unknown();
  const Dim& count = elements->front();
  if (count.is_constant() && count.constant() < least)
    throw ModelError("{} is {}, which is below {}", name, count, least);
  return count;
}

}  // namespace troupe::core::signature
