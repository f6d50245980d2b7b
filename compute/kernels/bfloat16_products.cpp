#include "compute/kernels/bfloat16_products.hpp"

#include "compute/kernels/dot_instructions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/bfloat16_products.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/band_tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

// A line of a panel is two steps of depth, one after the other. The instructions want each column's
// two in one word. They are written in assembly, so that they need no target of their own.
#if HWY_TARGET <= HWY_AVX3
HWY_INLINE Words pairs_in(const Lanes& lanes, int64_t line) {
  const Words firsts = hn::Iota(WordTag(), 0);
  const Words seconds = hn::ShiftLeft<16>(hn::Iota(WordTag(), kPanelWidth));
  return Words{
      _mm512_permutexvar_epi16(hn::Or(firsts, seconds).raw, lanes.load<int32_t>(line).raw)};
}

HWY_INLINE Vector add_pair_dots(Vector sum, Words left, Words right) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  return sum;
}
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
HWY_INLINE Words pairs_in(const Lanes& lanes, int64_t line) {
  return hn::Or(lanes.words<uint16_t>(line),
                hn::ShiftLeft<16>(lanes.words<uint16_t>(line + kLineBytes / 2)));
}

HWY_INLINE Vector add_pair_dots(Vector sum, Words left, Words right) {
  asm(".arch armv8.2-a+crypto+bf16\n bfdot %0.4s, %1.8h, %2.8h"
      : "+w"(sum.raw)
      : "w"(left.raw), "w"(right.raw));
  return sum;
}
#endif

#if HWY_TARGET <= HWY_AVX3 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
// Where the band has fewer rows, its last is summed again.
template <int kRows>
HWY_NOINLINE void sum_pairs(const Product& band, const BandTile tile, int first_vector,
                            Lookahead lookahead, float* out) {
  const int32_t* rows[kRows];
  Vector sums[kRows][kVectorsAtOnce];
  TROUPE_UNROLLED(r, kRows) {
    rows[r] = band.rounded_left.at(std::min<int64_t>(r, band.rows - 1), 0);
    TROUPE_UNROLLED(v, kVectorsAtOnce) sums[r][v] = hn::Zero(Tag());
  }
  const Lanes lanes[] = {tile[first_vector], tile[first_vector + 1]};
  const int64_t pairs = band.depth / 2;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    tile.prefetch(lookahead.bytes + (pair * kLineBytes >> lookahead.slowness));
    Words weights[kVectorsAtOnce];
    TROUPE_UNROLLED(v, kVectorsAtOnce) weights[v] = pairs_in(lanes[v], pair * kLineBytes);
    TROUPE_UNROLLED(r, kRows)
    TROUPE_UNROLLED(v, kVectorsAtOnce)
    sums[r][v] = add_pair_dots(sums[r][v], weights[v], hn::Set(WordTag(), rows[r][pair]));
  }
  store_band(sums, band, tile, first_vector, out);
}

void sum_band_of_pairs(const Product& band, Lookahead lookahead, float* sums) {
  constexpr int kMost = kBfloat16BandRows.most;
  const auto sum = band.rows == 1 ? sum_pairs<1> : band.rows <= 4 ? sum_pairs<4> : sum_pairs<kMost>;
  for_each_tile(band, lookahead, [&](const BandTile& tile, int first_vector) {
    sum(band, tile, first_vector, lookahead, sums);
  });
}
#else
void sum_band_of_pairs(const Product&, Lookahead, float*) {
  HWY_ABORT("this target has no dot products of bfloat16");
}
#endif

bool has_pair_dots() {
  return has_bfloat16_dots(HWY_TARGET);
}

}  // namespace streams

using streams::has_pair_dots;
using streams::sum_band_of_pairs;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(has_pair_dots);
HWY_EXPORT(sum_band_of_pairs);

bool multiplies_bfloat16() {
  return HWY_DYNAMIC_DISPATCH(has_pair_dots)();
}

void sum_bfloat16_products(const Product& band, Lookahead lookahead, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_band_of_pairs)(band, lookahead, sums);
}

}  // namespace troupe::core
#endif
