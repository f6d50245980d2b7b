#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor.hpp"

namespace troupe::core {

// Reads elements of any real type one at a time: for axes, sizes, scalars and printing.
// Strings and complex numbers are refused.

double number_at(const Tensor& tensor, int64_t index);
int64_t integer_at(const Tensor& tensor, int64_t index);  // A float is truncated, and saturates.

// These throw unless the tensor has exactly one element.
double to_number(const Tensor& tensor);
int64_t to_integer(const Tensor& tensor);

std::vector<double> to_numbers(const Tensor& tensor);
std::vector<int64_t> to_integers(const Tensor& tensor);

// Stores a number as the tensor's type would hold it.
void set_number(Tensor& tensor, int64_t index, double number);
void set_integer(Tensor& tensor, int64_t index, int64_t integer);

}  // namespace troupe::core
