#pragma once

#include "base/tensor.hpp"

// Reductions of integers whose result may fit the type though their sum does not. Each is over the
// axes on which `kept` is 1, and rounds towards zero.
namespace troupe::core {

// Of no elements, 0.
void integer_means(const Tensor& from, const Shape& kept, Tensor& to);
// The roots of the sums of squares, or the type's largest value if that is less.
void integer_norms(const Tensor& from, const Shape& kept, Tensor& to);

}  // namespace troupe::core
