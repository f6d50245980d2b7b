#pragma once

#include <random>

#include "base/tensor.hpp"

namespace troupe::core {

template <class Distribution, class Engine>
Tensor random_floats(const Shape& shape, Distribution distribution, Engine& engine) {
  Tensor tensor(kFloat32, shape);
  for (float& element : tensor.mutable_elements<float>()) element = distribution(engine);
  return tensor;
}

// Seeded by its size.
template <class Distribution>
Tensor random_floats(const Shape& shape, Distribution distribution) {
  std::minstd_rand engine(shape.element_count());
  return random_floats(shape, distribution, engine);
}

}  // namespace troupe::core
