#include "compute/ops/symbolic_elements.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/numbers.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/pointers_to.hpp"

namespace troupe::core {
namespace {

Tensor numbered_positions(const Shape& shape, int64_t first) {
  Tensor positions(kInt64, shape);
  std::iota(positions.mutable_data<int64_t>(), positions.mutable_data<int64_t>() + positions.size(),
            first);
  return positions;
}

Dims elements_at(const Dims& elements, const Tensor& positions) {
  Dims chosen;
  for (int64_t position : positions.elements<int64_t>()) chosen.push_back(elements[position]);
  return chosen;
}

}  // namespace

bool has_known_elements(const Fact& fact) {
  if (!fact.symbolic_elements.empty()) return true;
  return fact.value && (fact.type == kInt64 || fact.type == kInt32) &&
         fact.value.size() <= Fact::kMostSymbolicElements;
}

std::optional<Shape> followed_shape(const SymbolicShape& shape) {
  const Dim count = shape.element_count();
  if (!at_most(1, count) || !at_most(count, Fact::kMostSymbolicElements)) return std::nullopt;
  return shape.concrete();
}

Dims broadcast_elements(const Fact& fact, const Shape& shape) {
  const std::optional<Shape> own_shape = fact.shape.concrete();
  std::optional<Dims> elements = fact.elements();
  if (fact.type == kBool && fact.value) {
    const std::vector<int64_t> truths = to_integers(fact.value);
    elements.emplace(truths.begin(), truths.end());
  }
  if (!own_shape || !elements) return Dims(shape.element_count());
  return elements_at(*elements, expanded(numbered_positions(*own_shape, 0), shape));
}

Fact fact_with_elements(ElementType type, const Shape& shape, Dims elements) {
  if (type == kInt32)
    for (Dim& element : elements)
      if (element.is_constant() && !std::in_range<int32_t>(element.constant())) element = {};
  if (type == kInt64 || type == kInt32 ||
      (type != kString && std::ranges::all_of(elements, &Dim::is_constant)))
    return Fact::of_elements(type, shape, std::move(elements));
  return {type, shape};
}

Facts with_moved_elements(const Op& op, InputFacts in, Facts out, size_t moved) {
  bool any_known = false;
  for (size_t i = 0; i < moved; ++i) any_known |= has_known_elements(in[i]);
  if (!any_known) return out;

  Dims elements;
  std::vector<Value> inputs(in.size());
  for (size_t i = 0; i < moved; ++i) {
    const std::optional<Shape> shape = in[i].shape.concrete();
    const std::optional<Dims> own = in[i].elements();
    if (!shape || !own) return out;
    inputs[i] = numbered_positions(*shape, std::ssize(elements));
    elements.insert(elements.end(), own->begin(), own->end());
  }
  for (size_t i = moved; i < in.size(); ++i) {
    if (in[i].value)
      inputs[i] = in[i].value.aligned();
    else if (in.has(i))
      return out;
  }
  std::vector<Value> outputs;
  for (const Fact& fact : out) {
    const std::optional<Shape> shape = followed_shape(fact.shape);
    if (!shape) return out;
    outputs.emplace_back(Tensor(kInt64, *shape));
  }

  op.run(Inputs(pointers_to(inputs)), Outputs(pointers_to(outputs)));
  for (size_t i = 0; i < out.size(); ++i) {
    const Tensor& positions = outputs[i].tensor();
    out[i] = Fact::of_elements(out[i].type, positions.shape(), elements_at(elements, positions));
  }
  return out;
}

}  // namespace troupe::core
