#pragma once

#include <cstddef>
#include <initializer_list>

#include "base/type_dispatch.hpp"
#include "compute/op.hpp"

namespace troupe::core {

// Throws unless each of these inputs that is present has the type of input 0.
inline void expect_type_of_first(InputFacts in, std::initializer_list<size_t> others) {
  for (const size_t index : others)
    if (in.has(index) && in[index].type != in[0].type)
      throw ModelError("input {} is {}, but input 0 is {}", index, in[index].type, in[0].type);
}

// The same, and that this is a floating-point type.
inline void expect_float_inputs(InputFacts in, std::initializer_list<size_t> others = {}) {
  if (!is_float(in[0].type)) refuse_type(in[0].type);
  expect_type_of_first(in, others);
}

}  // namespace troupe::core
