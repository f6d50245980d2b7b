#include "compute/kernels/requantization.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/requantization.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/store_levels-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

// A sum with this has the nearest integer in its low bits.
constexpr float kIntegerRounder = 0x1.8p23F;

template <class D>
HWY_INLINE hn::Vec<D> bounded(D d, hn::Vec<D> steps, FloatRange bounds) {
  return hn::Min(hn::Max(steps, hn::Set(d, bounds.lowest)), hn::Set(d, bounds.highest));
}

template <class D>
HWY_INLINE void store_level(D d, hn::Vec<D> steps, FloatRange bounds, int32_t zero, uint8_t* to) {
  const hn::RebindToSigned<D> words;
  const hn::Rebind<uint8_t, D> bytes;
  const auto rounded = hn::Add(bounded(d, steps, bounds), hn::Set(d, kIntegerRounder));
  const auto level = hn::Add(hn::BitCast(words, rounded), hn::Set(words, zero));
#if HWY_TARGET <= HWY_AVX3
  // One instruction, where Highway takes five.
  if constexpr (sizeof level == sizeof(__m512i))
    return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(level.raw));
#endif
  hn::StoreU(hn::DemoteTo(bytes, hn::And(level, hn::Set(words, UINT8_MAX))), bytes, to);
}

template <class Byte, class D>
HWY_INLINE hn::Vec<D> with_residual(D d, hn::Vec<D> steps, ByteResidual residual, int64_t at) {
  const auto bytes =
      hn::LoadU(hn::Rebind<Byte, D>(), reinterpret_cast<const Byte*>(residual.bytes) + at);
  const auto levels = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), bytes));
  const auto addend =
      hn::MulAdd(levels, hn::Set(d, residual.factor), hn::Set(d, -residual.factor * residual.zero));
  return hn::MulAdd(hn::Round(bounded(d, steps, residual.bounds)),
                    hn::Set(d, residual.result_factor), addend);
}

// So many vectors of each row. Residual is void where there is none.
template <class Out, class Residual, int kVectors, class D>
HWY_INLINE void requantize_columns(D d, MatrixView<int32_t> sums, int64_t rows, int64_t column,
                                   const Requantization& how) {
  constexpr int kLanes = hn::MaxLanes(D());
  Out* const out = reinterpret_cast<Out*>(how.out);
  hn::Vec<D> factors[kVectors];
  hn::Vec<D> shifts[kVectors];
  TROUPE_UNROLLED(v, kVectors) {
    factors[v] = hn::LoadU(d, how.factors + column + v * kLanes);
    shifts[v] = hn::LoadU(d, how.shifts + column + v * kLanes);
  }
  const int32_t* from = sums.data + column;
  const int64_t block = rows * how.out_stride;
  for (int64_t at = column; at < block; at += how.out_stride, from += sums.row_stride) {
    // The next block is likely to be the one below this.
    __builtin_prefetch(out + at + block);
    if constexpr (!std::is_void_v<Residual>) __builtin_prefetch(how.residual.bytes + at + block);
    hn::Vec<D> steps[kVectors];
    TROUPE_UNROLLED(v, kVectors) {
      const auto sum = hn::LoadU(hn::RebindToSigned<D>(), from + v * kLanes);
      steps[v] = hn::MulAdd(hn::ConvertTo(d, sum), factors[v], shifts[v]);
      if constexpr (!std::is_void_v<Residual>)
        steps[v] = with_residual<Residual>(d, steps[v], how.residual, at + v * kLanes);
    }
    if constexpr (std::is_same_v<Out, float>)
      hn::StoreU(steps[0], d, out + at);
    else if constexpr (kVectors == 1)
      store_level(d, steps[0], how.bounds, how.zero, out + at);
    else
      store_levels(steps, how, out + at);
  }
}

// Stores of bytes could change anything that is not copied.
template <class Out, class Residual>
void requantize_as(MatrixView<int32_t> sums, int64_t rows, int64_t columns,
                   const Requantization& given) {
  const Requantization how = given;
  int64_t first = 0;
  if constexpr (HWY_TARGET <= HWY_AVX2 && std::is_same_v<Out, uint8_t>) {
    const hn::ScalableTag<float> d;
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    for (; first + 4 * lanes <= columns; first += 4 * lanes)
      requantize_columns<Out, Residual, 4>(d, sums, rows, first, how);
    for (; first + 2 * lanes <= columns; first += 2 * lanes)
      requantize_columns<Out, Residual, 2>(d, sums, rows, first, how);
  }
  // The last vector overlaps the one before it, since the output is never also an input.
  const hn::ScalableTag<float> whole;
  const auto width = static_cast<int64_t>(hn::Lanes(whole));
  for (; first < columns && columns >= width; first += width)
    requantize_columns<Out, Residual, 1>(whole, sums, rows, std::min(first, columns - width), how);
  in_vector_steps<float>(columns - first, [&](auto d, int64_t column) HWY_ATTR {
    requantize_columns<Out, Residual, 1>(d, sums, rows, first + column, how);
  });
}

void requantize_block(MatrixView<int32_t> sums, int64_t rows, int64_t columns,
                      const Requantization& how) {
  if (how.type == kFloat32) return requantize_as<float, void>(sums, rows, columns, how);
  if (how.residual.bytes == nullptr) return requantize_as<uint8_t, void>(sums, rows, columns, how);
  if (how.residual.type == kInt8) return requantize_as<uint8_t, int8_t>(sums, rows, columns, how);
  requantize_as<uint8_t, uint8_t>(sums, rows, columns, how);
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(requantize_block);

void requantize_sums(MatrixView<int32_t> sums, int64_t rows, int64_t columns,
                     const Requantization& how) {
  HWY_DYNAMIC_DISPATCH(requantize_block)(sums, rows, columns, how);
}

}  // namespace troupe::core
#endif
