#pragma once

#include <cstdint>

#include "base/tensor.hpp"
#include "compute/kernels/requantization.hpp"
#include "compute/kernels/window.hpp"

// Convolutions of channels-last images of unsigned bytes, with exact sums in 32 bits.
namespace troupe::core {

// y = requantization((x - x_zero) * filters + bias). No size is zero, except those of the input
// image.
struct QuantizedConvolution {
  Window window;
  int64_t images;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  const uint8_t* x;
  int32_t x_zero;
  const int32_t* bias;
  Requantization y;

  int64_t pixels() const { return images * window.output_size(); }
};

// Each group's filters are a right operand of multiply_bytes(), with its rows by tap and then by
// channel. `filter_zeros` is null, or has one for each filter.
void convolve_byte_patches(const QuantizedConvolution& convolution, const uint8_t* panels,
                           const int32_t* filter_zeros);

// Depthwise filters [C,1,kernel...] are packed in words of int32, as [part, quad, tap, channel]. A
// word has one tap of a *quad* of kernel rows, as signed bytes. A second part, if there is one, has
// the zero points of those bytes in their places.
inline constexpr int kRowsInWord = 4;
Shape depthwise_word_shape(const Shape& filters, bool has_zeros);
void pack_depthwise_words(const Tensor& filters, const int32_t* zeros, Tensor& words);
void convolve_bytes_depthwise(const QuantizedConvolution& convolution, const Tensor& filters);

}  // namespace troupe::core
