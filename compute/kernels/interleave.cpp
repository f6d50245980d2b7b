#include "compute/kernels/interleave.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/interleave.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

// The last vector overlaps the one before it.
template <class T>
void interleave_as(const T* from, int64_t rows, int64_t row_stride, int64_t count, T* to) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; count < lanes && i < count; ++i)
    for (int64_t row = 0; row < rows; ++row) to[i * rows + row] = from[row * row_stride + i];
  for (int64_t next = 0; count >= lanes && next < count; next += lanes) {
    const int64_t i = HWY_MIN(next, count - lanes);
    const auto row = [&](int index)
                         HWY_ATTR { return hn::LoadU(d, from + index * row_stride + i); };
    if (rows == 2)
      hn::StoreInterleaved2(row(0), row(1), d, to + 2 * i);
    else if (rows == 3)
      hn::StoreInterleaved3(row(0), row(1), row(2), d, to + 3 * i);
    else
      hn::StoreInterleaved4(row(0), row(1), row(2), row(3), d, to + 4 * i);
  }
}

void interleave_bytes(const uint8_t* from, int64_t rows, int64_t row_stride, int64_t count,
                      uint8_t* to) {
  interleave_as(from, rows, row_stride, count, to);
}

void interleave_words(const uint32_t* from, int64_t rows, int64_t row_stride, int64_t count,
                      uint32_t* to) {
  interleave_as(from, rows, row_stride, count, to);
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(interleave_bytes);
HWY_EXPORT(interleave_words);

void interleave(const uint8_t* from, int64_t rows, int64_t row_stride, int64_t count, uint8_t* to) {
  HWY_DYNAMIC_DISPATCH(interleave_bytes)(from, rows, row_stride, count, to);
}

void interleave(const uint32_t* from, int64_t rows, int64_t row_stride, int64_t count,
                uint32_t* to) {
  HWY_DYNAMIC_DISPATCH(interleave_words)(from, rows, row_stride, count, to);
}

}  // namespace troupe::core
#endif
