#include "graph/derived_weights.hpp"

#include <algorithm>

#include "graph/weight_part.hpp"

namespace troupe::core {
namespace {

Shape with_size(Shape shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

}  // namespace

std::vector<const Weight*> constants_of(const Program& program) {
  std::vector<const Weight*> constants;
  for (const Function& function : program.functions)
    for (const Variable& variable : function.variables)
      if (variable.weight) constants.push_back(variable.weight.get());
  return constants;
}

WeightPointer derived_weight(ElementType type, const Shape& shape, Operation recipe,
                             std::vector<WeightPointer> sources) {
  return std::make_shared<const Weight>(
      Weight{type, shape, {}, std::move(recipe), std::move(sources)});
}

WeightPointer sliced(const WeightPointer& weight, int64_t axis, int64_t first, int64_t count) {
  if (count == weight->shape[axis]) return weight;
  const Shape shape = with_size(weight->shape, axis, count);
  if (weight->stored && shape.product(0, axis) == 1)
    return Weight::of(weight->stored.view(first * shape.product(axis + 1, shape.rank()), shape));

  const std::vector<WeightPointer>& sources = weight->sources;
  if (const auto part = WeightPart::of(*weight); part && part->axis == axis)
    return sliced(sources[0], axis, part->first + first, count);
  // Only gathered() makes such recipes.
  if (weight->recipe.is("Gather")) {
    const Tensor& indices = sources[1]->stored;
    const int64_t gathered_axis = weight->recipe.integer("axis");
    if (axis == gathered_axis) return gathered(sources[0], axis, indices.view(first, {count}));
    return gathered(sliced(sources[0], axis, first, count), gathered_axis, indices);
  }
  const auto list_of = [](int64_t number) { return Weight::of(Tensor::list<int64_t>({number})); };
  return derived_weight(weight->type, shape, {"Slice"},
                        {weight, list_of(first), list_of(first + count), list_of(axis)});
}

WeightPointer gathered(const WeightPointer& weight, int64_t axis, const Tensor& indices) {
  const auto [least, most] = std::ranges::minmax(indices.elements<int64_t>());
  const int64_t span = most - least + 1;
  // Every other row is taken from the whole, so that both halves have one source.
  constexpr int64_t kMostRowsWasted = 1;
  const bool takes_all = weight->shape[axis] - span <= kMostRowsWasted;
  Tensor own = indices;
  if (!takes_all) {
    own = indices.clone();
    for (int64_t& index : own.mutable_elements<int64_t>()) index -= least;
  }
  return derived_weight(weight->type, with_size(weight->shape, axis, indices.size()),
                        {"Gather", {{"axis", axis}}},
                        {takes_all ? weight : sliced(weight, axis, least, span), Weight::of(own)});
}

WeightPointer as_float32(const WeightPointer& weight) {
  if (weight->type == kFloat32) return weight;
  return derived_weight(kFloat32, weight->shape, Operation::cast_to(kFloat32), {weight});
}

}  // namespace troupe::core
