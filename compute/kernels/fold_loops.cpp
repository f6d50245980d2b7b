#include "compute/kernels/fold_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/fold_loops.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/float_functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace floats {

template <Fold kFold>
HWY_INLINE Floats neutral() {
  if (kFold == Fold::kMax) return all(-kInfinity);
  if (kFold == Fold::kMin) return all(kInfinity);
  return all(kFold == Fold::kProduct ? 1 : 0);
}

template <Fold kFold>
HWY_INLINE Floats merged(Floats a, Floats b) {
  if (kFold == Fold::kMax) return maximum(a, b);
  if (kFold == Fold::kMin) return minimum(a, b);
  return kFold == Fold::kProduct ? multiply(a, b) : add(a, b);
}

template <Fold kFold>
HWY_INLINE Floats with_element(Floats partial, Floats x) {
  if (kFold == Fold::kSumOfSquares) return hn::MulAdd(x, x, partial);
  return merged<kFold>(partial, kFold == Fold::kSumOfMagnitudes ? absolute(x) : x);
}

// Only the first `used` lanes differ from the neutral element.
template <Fold kFold>
HWY_INLINE float merged_lanes(Floats v, size_t used) {
  if (kFold == Fold::kMax || kFold == Fold::kMin) {
    if (!hn::AllFalse(Tag(), hn::IsNaN(v))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(kFold == Fold::kMax ? hn::MaxOfLanes(Tag(), v) : hn::MinOfLanes(Tag(), v));
  }
  if (kFold != Fold::kProduct) return hn::GetLane(hn::SumOfLanes(Tag(), v));
  HWY_ALIGN float factors[hn::MaxLanes(Tag())];
  hn::Store(v, Tag(), factors);
  float product = 1;
  for (size_t i = 0; i < used; ++i) product *= factors[i];
  return product;
}

// Four partial results hide the latency of each step.
template <Fold kFold>
HWY_INLINE float fold_consecutive(const float* x, int64_t length) {
  const int64_t lanes = hn::Lanes(Tag());
  Floats a = neutral<kFold>();
  int64_t i = 0;
  if (length >= 4 * lanes) {
    Floats b = a;
    Floats c = a;
    Floats d = a;
    for (; i + 4 * lanes <= length; i += 4 * lanes) {
      a = with_element<kFold>(a, hn::LoadU(Tag(), x + i));
      b = with_element<kFold>(b, hn::LoadU(Tag(), x + i + lanes));
      c = with_element<kFold>(c, hn::LoadU(Tag(), x + i + 2 * lanes));
      d = with_element<kFold>(d, hn::LoadU(Tag(), x + i + 3 * lanes));
    }
    a = merged<kFold>(merged<kFold>(a, b), merged<kFold>(c, d));
  }
  for (; i + lanes <= length; i += lanes) a = with_element<kFold>(a, hn::LoadU(Tag(), x + i));
  if (i < length) {
    const Floats rest = simd::load_first(Tag(), x + i, length - i);
    a = hn::IfThenElse(hn::FirstN(Tag(), length - i), with_element<kFold>(a, rest), a);
  }
  return merged_lanes<kFold>(a, std::min(lanes, length));
}

// A vector of results stays in a register for a few rows: more would defeat the prefetcher.
template <Fold kFold>
HWY_INLINE void fold_side_by_side(const float* x, const FoldedBlock& block, float* to) {
  constexpr int64_t kRowsAtOnce = 8;
  const int64_t lanes = hn::Lanes(Tag());
  const int64_t stride = block.element_stride;
  const int64_t band = block.count <= lanes ? block.length : kRowsAtOnce;
  for (int64_t first = 0; first < block.length; first += band) {
    const int64_t last = std::min(first + band, block.length);
    int64_t i = 0;
    for (; i + lanes <= block.count; i += lanes) {
      Floats partial = first == 0 ? neutral<kFold>() : hn::LoadU(Tag(), to + i);
      for (int64_t row = first; row < last; ++row)
        partial = with_element<kFold>(partial, hn::LoadU(Tag(), x + row * stride + i));
      hn::StoreU(partial, Tag(), to + i);
    }
    const int64_t rest = block.count - i;
    if (rest == 0) continue;
    Floats partial = first == 0 ? neutral<kFold>() : simd::load_first(Tag(), to + i, rest);
    for (int64_t row = first; row < last; ++row)
      partial = with_element<kFold>(partial, simd::load_first(Tag(), x + row * stride + i, rest));
    simd::store_first(partial, Tag(), to + i, rest);
  }
}

template <Fold kFold>
void fold_block(const void* from, const FoldedBlock& block, void* to) {
  const auto* x = static_cast<const float*>(from);
  auto* results = static_cast<float*>(to);
  if (block.element_stride != 1) return fold_side_by_side<kFold>(x, block, results);
  for (int64_t i = 0; i < block.count; ++i)
    results[i] = fold_consecutive<kFold>(x + i * block.result_stride, block.length);
}

}  // namespace floats

FoldLoop fold_loop_for(Fold fold) {
  using enum Fold;
  using floats::fold_block;
  constexpr FoldLoop kLoops[] = {fold_block<kSum>,          fold_block<kSumOfMagnitudes>,
                                 fold_block<kSumOfSquares>, fold_block<kProduct>,
                                 fold_block<kMax>,          fold_block<kMin>};
  return kLoops[static_cast<size_t>(fold)];
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(fold_loop_for);

FoldLoop float_fold_loop(Fold fold) {
  return HWY_DYNAMIC_DISPATCH(fold_loop_for)(fold);
}

}  // namespace troupe::core
#endif
