#pragma once

#include <cstddef>
#include <cstdint>

#include "base/element_type.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/quantize.hpp"

namespace troupe::core {

// Bytes that are added to a result once that has been rounded:
//   steps = round(clamp(steps, bounds)) * result_factor + (byte - zero) * factor
struct ByteResidual {
  const uint8_t* bytes = nullptr;  // laid out as the output
  ElementType type = kUint8;
  int32_t zero = 0;
  float factor = 1;
  float result_factor = 1;
  FloatRange bounds;
};

// What becomes of the finished sums of an integer product: steps = sum * factor + shift, with one
// factor and one shift for each column. That is the output if its type is float32. Otherwise it is
// the byte round(clamp(steps, bounds)) + zero, with ties to even. Bounds are whole numbers.
struct Requantization {
  const float* factors = nullptr;
  const float* shifts = nullptr;
  ByteResidual residual;
  ElementType type = kFloat32;
  int32_t zero = 0;
  FloatRange bounds;
  std::byte* out = nullptr;
  int64_t out_stride = 0;  // in elements

  // For the part of the output that begins there.
  Requantization from(int64_t row, int64_t column) const {
    const int64_t at = row * out_stride + column;
    Requantization part = *this;
    part.factors += column;
    part.shifts += column;
    if (residual.bytes != nullptr) part.residual.bytes += at;
    part.out += at * (type == kFloat32 ? sizeof(float) : 1);
    return part;
  }
};

// The steps from its zero point that a byte of this type can hold.
inline FloatRange byte_bounds(ElementType type, int32_t zero) {
  const int32_t lowest = (type == kInt8 ? INT8_MIN : 0) - zero;
  return {static_cast<float>(lowest), static_cast<float>(lowest + UINT8_MAX)};
}

// On the calling thread. The rows of `sums` are dense.
void requantize_sums(MatrixView<int32_t> sums, int64_t rows, int64_t columns,
                     const Requantization& how);

}  // namespace troupe::core
