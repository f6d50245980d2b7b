#pragma once

#include <memory>
#include <vector>

#include "graph/program.hpp"

// Recipes that cut and convert weights without reading them.
namespace troupe::core {

using WeightPointer = std::shared_ptr<const Weight>;

// Without their sources. One that several variables share comes as many times.
std::vector<const Weight*> constants_of(const Program& program);

// The caller answers for the type and the shape. The worker that follows the recipe checks them.
WeightPointer derived_weight(ElementType type, const Shape& shape, Operation recipe,
                             std::vector<WeightPointer> sources);

// These two take no more of a stored weight than they need, so that a worker is sent no more.
WeightPointer sliced(const WeightPointer& weight, int64_t axis, int64_t first, int64_t count);
// `indices` is an int64 list, not empty, and each of them is within the axis.
WeightPointer gathered(const WeightPointer& weight, int64_t axis, const Tensor& indices);

WeightPointer as_float32(const WeightPointer& weight);

}  // namespace troupe::core
