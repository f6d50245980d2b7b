#pragma once

#include "base/tensor.hpp"

namespace troupe::core {

// Writes each number in the fewest digits that give it back.
void print_numbers(const Tensor& numbers, Tensor& texts);

// As int64 if `whole`, which wraps what only a uint64 holds, and else as float64.
Tensor parsed_numbers(const Tensor& texts, bool whole);

}  // namespace troupe::core
