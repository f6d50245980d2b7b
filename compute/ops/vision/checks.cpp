#include "compute/ops/vision/checks.hpp"

#include <algorithm>
#include <functional>

#include "base/type_dispatch.hpp"

namespace troupe::core {

void check_image_floats(InputFacts in, std::initializer_list<size_t> others) {
  if (!is_float(in[0].type)) refuse_type(in[0].type);
  for (const size_t index : others)
    if (in.has(index) && in[index].type != in[0].type)
      throw ModelError("input {} is {}, but input 0 is {}", index, in[index].type, in[0].type);
}

void check_input_shape(std::string_view name, const Fact& input, const Dims& expected) {
  if (input.is_none() || !input.shape.has_rank()) return;
  if (!std::ranges::equal(input.shape.dims(), expected, std::not_fn(differ)))
    throw ModelError("{} is {}, not {}", name, input.shape, SymbolicShape(expected));
}

SymbolicShape shape_of_rank(std::string_view name, const Fact& input, int64_t rank) {
  if (!input.shape.has_rank()) return SymbolicShape::of_rank(rank);
  if (input.shape.rank() != rank)
    throw ModelError("{} {} does not have {} axes", name, input.shape, rank);
  return input.shape;
}

}  // namespace troupe::core
