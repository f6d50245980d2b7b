#pragma once

#include <initializer_list>
#include <string_view>

#include "compute/op.hpp"

namespace troupe::core {

// Throws unless input 0 holds floats, and so do those of `others` that are there, of its type.
void check_image_floats(InputFacts in, std::initializer_list<size_t> others = {});

// Throws unless the input, if it is there, may have this shape.
void check_input_shape(std::string_view name, const Fact& input, const Dims& expected);

// The shape, with that many unknown sizes if its rank is unknown. Throws for another rank.
SymbolicShape shape_of_rank(std::string_view name, const Fact& input, int64_t rank);

}  // namespace troupe::core
