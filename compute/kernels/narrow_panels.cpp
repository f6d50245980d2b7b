#include "compute/kernels/narrow_panels.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/narrow_panels.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

constexpr int64_t kHalfLineBytes = kLineBytes / 2;

template <class Half>
void widen_halves(const Lanes& lanes, int64_t step, int64_t depth, float* to) {
  for (int64_t i = 0; i < depth; ++i)
    hn::StoreU(hn::PromoteTo(Tag(), lanes.load<Half>((step + i) * kHalfLineBytes)), Tag(),
               to + i * kPanelWidth);
}

template <int kBits>
void widen_codes(const Lanes& lanes, const PanelLayout& layout, int64_t step, int64_t depth,
                 float* to) {
  constexpr int kPerWord = 32 / kBits;
  const Words mask = hn::Set(WordTag(), (1 << kBits) - 1);
  const bool is_paired = layout.format == PanelFormat::kPairedNibbles;
  const int64_t end = step + depth;
  for (int64_t block = step / layout.block; step < end; ++block) {
    const int64_t start = block * layout.block_bytes();
    const Vector scale = lanes.load<float>(start);
    const Vector zero = lanes.zeros(start + layout.zeros_offset(), layout.real_zeros);
    const int64_t stop = std::min(end, (block + 1) * layout.block);
    int64_t line = start + (1 + (step - block * layout.block) / kPerWord) * kLineBytes;
    for (; step < stop; step += kPerWord, line += kLineBytes) {
      __builtin_prefetch(lanes.panel + line + kBytesAhead);
      const Words words = lanes.load<int32_t>(line);
      TROUPE_UNROLLED(i, kPerWord) {
        const int place = is_paired ? i % 4 * 2 + i / 4 : i;
        const Words codes = hn::And(hn::ShiftRightSame(words, place * kBits), mask);
        hn::StoreU(hn::Mul(hn::Sub(hn::ConvertTo(Tag(), codes), zero), scale), Tag(), to);
        to += kPanelWidth;
      }
    }
  }
}

void widen_float8s(const Lanes& lanes, const PanelLayout& layout, int64_t step, int64_t depth,
                   float* to) {
  const int64_t end = step + depth;
  for (int64_t block = step / layout.block; step < end; ++block) {
    const int64_t start = block * layout.block_bytes();
    const Vector scale = lanes.float8_scales(start);
    int64_t offset = start + kLineBytes + (step - block * layout.block) * kPanelWidth;
    for (; step < std::min(end, (block + 1) * layout.block); ++step, offset += kPanelWidth) {
      __builtin_prefetch(lanes.panel + offset + kBytesAhead);
      hn::StoreU(hn::Mul(lanes.float8s(offset), scale), Tag(), to);
      to += kPanelWidth;
    }
  }
}

void widen_part(const PackedPanels& from, int64_t step, int64_t depth, int64_t column,
                int64_t columns, float* to) {
  for (int64_t done = 0; done < columns; done += kLanes) {
    const Lanes lanes = {from.panel_of(column + done), (column + done) % kPanelWidth};
    float* target = to + done / kPanelWidth * depth * kPanelWidth + done % kPanelWidth;
    if (from.layout.format == PanelFormat::kHalves)
      widen_halves<hwy::float16_t>(lanes, step, depth, target);
    else if (from.layout.format == PanelFormat::kBrainFloats)
      widen_halves<hwy::bfloat16_t>(lanes, step, depth, target);
    else if (from.layout.format == PanelFormat::kScaledFloat8)
      widen_float8s(lanes, from.layout, step, depth, target);
    else if (from.layout.format == PanelFormat::kByteCodes)
      widen_codes<8>(lanes, from.layout, step, depth, target);
    else
      widen_codes<4>(lanes, from.layout, step, depth, target);
  }
}

}  // namespace streams

using streams::widen_part;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(widen_part);

void widen_panels(const PackedPanels& from, int64_t step, int64_t depth, int64_t column,
                  int64_t columns, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_part)(from, step, depth, column, columns, to);
}

}  // namespace troupe::core
#endif
