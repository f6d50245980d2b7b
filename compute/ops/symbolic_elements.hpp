#pragma once

#include <optional>

#include "compute/op.hpp"

// Following sizes through the small integer tensors in which models compute their shapes.
namespace troupe::core {

// Whether it is such a tensor, with anything known of its elements. Cheap.
bool has_known_elements(const Fact& fact);

// The shape, if it is concrete and small enough for its elements to be followed.
std::optional<Shape> followed_shape(const SymbolicShape& shape);

// The elements of a small integer or bool tensor, as they are when broadcast to `shape`.
Dims broadcast_elements(const Fact& fact, const Shape& shape);

// Like Fact::of_elements(), for any type: what the type cannot hold is forgotten.
Fact fact_with_elements(ElementType type, const Shape& shape, Dims elements);

// For an operator that only moves the elements of its first `moved` inputs: adds to `out` what is
// known of the elements, which it finds by running the operator on their positions.
Facts with_moved_elements(const Op& op, InputFacts in, Facts out, size_t moved = 1);

}  // namespace troupe::core
