#pragma once

#include <span>

#include "compute/kernels/packed_convolution.hpp"

// In a transposed convolution, the outputs that lie a stride apart, a *phase*, use the same taps.
// So it is an ordinary convolution with filters for each phase, whose results are interleaved.
// There are no groups or dilations.
namespace troupe::core {

// [phases * M, C, kernel / strides...] for filters [C, M, kernel...].
Shape phase_filter_shape(const Shape& filters, std::span<const int64_t> strides);
void split_into_phases(const Tensor& filters, std::span<const int64_t> strides, Tensor& phases);

// The reverse of splitting and then packing by patch_method(), for filters of this shape.
Tensor filters_of_phases(const Shape& filters, std::span<const int64_t> strides,
                         const float* packed);

// The window is placed transposed, and the phases' filters are packed by patch_method(). There is
// no residual. Phases are filled up with taps of zero and the image is padded, and those zeros
// make NaN of what is not finite. So if it meets NaN, this returns false and y is not valid.
[[nodiscard]] bool convolve_by_phases(const PackedConvolution& transposed);

}  // namespace troupe::core
