#include "compute/kernels/double_block.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/double_block.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace doubles {

using Tag = hn::CappedTag<double, kPanelWidth>;
constexpr int kLanes = hn::MaxLanes(Tag());
constexpr int kVectors = kPanelWidth / kLanes;
constexpr int kSumsInRegisters = 12;

template <int kRows>
HWY_INLINE void add_tile(int64_t depth, int64_t columns, MatrixView<double> left,
                         const double* block, double* out, int64_t out_stride) {
  hn::Vec<Tag> sums[kRows][kVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::Zero(Tag());
  for (int64_t step = 0; step < depth; ++step, block += kPanelWidth) {
    TROUPE_UNROLLED(r, kRows) {
      const auto element = hn::Set(Tag(), *left.at(r, step));
      TROUPE_UNROLLED(v, kVectors)
      sums[r][v] = hn::MulAdd(element, hn::LoadU(Tag(), block + v * kLanes), sums[r][v]);
    }
  }
  TROUPE_UNROLLED(r, kRows) {
    double* const row = out + r * out_stride;
    if (columns == kPanelWidth) {
      TROUPE_UNROLLED(v, kVectors)
      hn::StoreU(hn::Add(sums[r][v], hn::LoadU(Tag(), row + v * kLanes)), Tag(), row + v * kLanes);
      continue;
    }
    double spilled[kPanelWidth];
    TROUPE_UNROLLED(v, kVectors) hn::StoreU(sums[r][v], Tag(), spilled + v * kLanes);
    for (int64_t column = 0; column < columns; ++column) row[column] += spilled[column];
  }
}

void add_double_tiles(int64_t rows, int64_t depth, int64_t columns, MatrixView<double> left,
                      const double* block, double* out, int64_t out_stride) {
  constexpr int kRows = kVectors < kSumsInRegisters ? kSumsInRegisters / kVectors : 1;
  int64_t row = 0;
  for (; row + kRows <= rows; row += kRows)
    add_tile<kRows>(depth, columns, left.from(row, 0), block, out + row * out_stride, out_stride);
  for (; row < rows; ++row)
    add_tile<1>(depth, columns, left.from(row, 0), block, out + row * out_stride, out_stride);
}

}  // namespace doubles

using doubles::add_double_tiles;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(add_double_tiles);

void add_double_block(int64_t rows, int64_t depth, int64_t columns, MatrixView<double> left,
                      const double* block, double* out, int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(add_double_tiles)(rows, depth, columns, left, block, out, out_stride);
}

}  // namespace troupe::core
#endif
