#pragma once

#include "base/tensor.hpp"
#include "compute/kernels/window.hpp"

namespace troupe::core {

// Whether oneDNN has a fast kernel for this, and the work pays for finding it.
bool suits_onednn(const Window& window, const Tensor& x, const Tensor& filters, const Tensor& y);

// As convolve().
void convolve_with_onednn(const Window& window, int64_t groups, const Tensor& x,
                          const Tensor& filters, const Tensor& bias, Tensor& y);

}  // namespace troupe::core
