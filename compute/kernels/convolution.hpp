#pragma once

#include "base/function_ref.hpp"
#include "base/tensor.hpp"
#include "compute/kernels/window.hpp"

// Convolutions of planar images. The tensors of a call are all float32 or all float64, a bias [M]
// may be null, and y is not empty.
namespace troupe::core {

// y [N,M,output...] from x [N,C,input...] and filters [M,C/groups,kernel...]. ConvolutionRule
// checks the shapes and places the window.
void convolve(const Window& window, int64_t groups, const Tensor& x, const Tensor& filters,
              const Tensor& bias, Tensor& y);

// The same for any way of reading the input: fill(image, outputs, matrix) writes a row for each
// tap of each channel, with a column for each of the outputs.
void convolve_unfolded(int64_t groups, FunctionRef<void(int64_t, Interval, Tensor&)> fill,
                       const Tensor& filters, const Tensor& bias, Tensor& y);

// y [N,M,input...] from x [N,C,output...] and filters [C,M/groups,kernel...].
void convolve_transposed(const Window& window, int64_t groups, const Tensor& x,
                         const Tensor& filters, const Tensor& bias, Tensor& y);

}  // namespace troupe::core
