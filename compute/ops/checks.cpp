#include "compute/ops/checks.hpp"

#include <algorithm>
#include <climits>
#include <functional>

#include "base/type_dispatch.hpp"

namespace troupe::core {

void require_sequence(const Fact& input) {
  if (!input.is_sequence()) throw ModelError("expected a sequence, got {}", input);
}

void require_tensor(const Fact& input) {
  if (!input.is_tensor()) throw ModelError("expected a tensor, got {}", input);
}

void require_one_type(const Fact& a, const Fact& b) {
  if (a.type != b.type) throw ModelError("element types {} and {} differ", a.type, b.type);
}

void require_number(const Fact& input) {
  if (!is_float(input.type) && (!is_integer(input.type) || bits_of(input.type) < CHAR_BIT))
    refuse_type(input.type);
}

void require_indices(const Fact& input, std::string_view name) {
  if (!input.is_tensor() || (input.type != kInt64 && input.type != kInt32))
    throw ModelError("{} must be int64 or int32, not {}", name, input);
}

void require_type(const Fact& input, std::string_view name,
                  std::initializer_list<ElementType> allowed) {
  if (input.is_none() || std::ranges::find(allowed, input.type) != allowed.end()) return;
  std::string choices;
  for (const ElementType type : allowed)
    choices += (choices.empty() ? "" : " or ") + to_string(type);
  throw ModelError("{} is {}, not {}", name, input.type, choices);
}

void require_float(const Fact& input, std::string_view name) {
  if (!input.is_none() && !is_float(input.type))
    throw ModelError("{} is {}, not a float type", name, input.type);
}

void require_type_of_first(InputFacts in, std::initializer_list<size_t> others) {
  for (const size_t index : others)
    if (in.has(index) && in[index].type != in[0].type)
      throw ModelError("input {} is {}, but input 0 is {}", index, in[index].type, in[0].type);
}

void require_float_inputs(InputFacts in, std::initializer_list<size_t> others) {
  if (!is_float(in[0].type)) refuse_type(in[0].type);
  require_type_of_first(in, others);
}

void require_one_element(const Fact& input, std::string_view name) {
  if (differ(input.shape.element_count(), 1))
    throw ModelError("{} must have one element, not the shape {}", name, input.shape);
}

void require_rank(const Fact& input, std::string_view name, int64_t rank) {
  if (input.shape.has_rank() && input.shape.rank() != rank)
    throw ModelError("{} must have rank {}, not the shape {}", name, rank, input.shape);
}

void require_shape(const Fact& input, std::string_view name, const Dims& expected) {
  if (input.shape.has_rank() &&
      !std::ranges::equal(input.shape.dims(), expected, std::not_fn(differ)))
    throw ModelError("{} has the shape {}, not {}", name, input.shape, SymbolicShape(expected));
}

SymbolicShape shape_of_rank(const Fact& input, std::string_view name, int64_t rank) {
  require_rank(input, name, rank);
  return input.shape.has_rank() ? input.shape : SymbolicShape::of_rank(rank);
}

Dim count_in(const Fact& input, std::string_view name, int64_t least) {
  require_type(input, name, {kInt64, kInt32});
  require_one_element(input, name);
  const std::optional<Dims> elements = input.elements();
  if (!elements) return Dim::unknown();
  const Dim& count = elements->front();
  if (count.is_constant() && count.constant() < least)
    throw ModelError("{} is {}, which is below {}", name, count, least);
  return count;
}

}  // namespace troupe::core
