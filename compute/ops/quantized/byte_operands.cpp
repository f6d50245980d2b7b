#include "compute/ops/quantized/byte_operands.hpp"

#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

Dims packed_bytes_dims(const Dim& matrices, const Dim& depth, const Dim& columns) {
  return {matrices * ceil_div(columns, kBytePanelWidth), ceil_div(depth, 4) + 1, kBytesInLine};
}

uint8_t left_flip(ElementType type) {
  return type == kUint8 ? 0 : kTopBitOfByte;
}

uint8_t right_flip(ElementType type) {
  return type == kInt8 ? 0 : kTopBitOfByte;
}

Tensor flipped_zeros(const Tensor& zero, ElementType type, uint8_t flip, const Shape& shape) {
  const Tensor given = zero ? zero : Tensor::zeros(type, {});
  const bool becomes_signed = (type == kInt8) == (flip == 0);
  Tensor zeros(kInt32, given.size() == 1 ? Shape() : given.shape());
  for (int64_t i = 0; i < zeros.size(); ++i) {
    const uint8_t byte = given.data<uint8_t>()[i] ^ flip;
    zeros.mutable_data<int32_t>()[i] = becomes_signed ? static_cast<int8_t>(byte) : byte;
  }
  return expanded(zeros, shape);
}

ByteRows::ByteRows(const Tensor& matrix, const Tensor& zero) : depth_(matrix.dim(-1)) {
  const uint8_t flip = left_flip(matrix.type());
  const int64_t stride = padded_byte_row(depth_);
  Shape one_for_each_row = matrix.shape();
  one_for_each_row[matrix.rank() - 1] = 1;
  const bool shares_zero = !zero || zero.size() == 1;
  zeros_ = flipped_zeros(zero, matrix.type(), flip, shares_zero ? Shape() : one_for_each_row);
  const int64_t rows = one_for_each_row.element_count();
  bytes_ = Tensor(kUint8, {rows, stride});
  sums_ = Tensor(kInt32, {rows});
  parallel_for(rows, kCostOfByte * stride, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      sums_.mutable_data<int32_t>()[row] =
          pack_byte_row(matrix.data<uint8_t>() + row * depth_, depth_, flip,
                        bytes_.mutable_data<uint8_t>() + row * stride);
  });
}

BytePanelProduct ByteRows::product(int64_t first_row, int64_t rows) const {
  return {.rows = rows,
          .depth = depth_,
          .left = bytes_.data<uint8_t>() + first_row * bytes_.dim(1),
          .left_stride = bytes_.dim(1),
          .left_sums = sums_.data<int32_t>() + first_row,
          .left_zeros = zeros_.size() == 1
                            ? MatrixView<int32_t>{zeros_.data<int32_t>()}
                            : MatrixView<int32_t>{zeros_.data<int32_t>() + first_row, 1}};
}

}  // namespace troupe::core
