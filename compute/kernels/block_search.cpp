#include "compute/kernels/block_search.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/block_search.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

// What a format's codes stand for, in rising order.
class Levels {
 public:
  explicit Levels(const BlockFormat& format)
      : has_table_(format.has_levels()), zero_(format.zero), count_(1 << format.code_bits) {
    for (int code = 0; code < kTableSize; ++code) {
      table_[code] = format.levels[code] - zero_;
      if (code > 0) starts_[code] = (table_[code - 1] + table_[code]) / 2;
    }
  }

  float lowest() const { return has_table_ ? table_[0] : -zero_; }
  float highest() const { return has_table_ ? table_[kTableSize - 1] : count_ - 1 - zero_; }
  float mean_gap() const { return (highest() - lowest()) / (count_ - 1); }

  HWY_INLINE Vector nearest(Vector x) const {
    if (has_table_) return look_up(x, [&](int code) { return table_[code]; });
    return hn::Clamp(hn::Round(x), hn::Set(Tag(), lowest()), hn::Set(Tag(), highest()));
  }

  HWY_INLINE Words nearest_code(Vector x) const {
    if (has_table_) return hn::ConvertTo(WordTag(), look_up(x, [](int code) { return code; }));
    return hn::ConvertTo(WordTag(), hn::Add(nearest(x), hn::Set(Tag(), zero_)));
  }

 private:
  static constexpr int kTableSize = std::tuple_size_v<BlockFormat::Levels>;

  template <class OfCode>
  HWY_INLINE Vector look_up(Vector x, const OfCode& of_code) const {
    Vector found = hn::Set(Tag(), of_code(0));
    TROUPE_UNROLLED(below, kTableSize - 1)
    found = hn::IfThenElse(hn::Gt(x, hn::Set(Tag(), starts_[below + 1])),
                           hn::Set(Tag(), of_code(below + 1)), found);
    return found;
  }

  bool has_table_;
  float zero_;
  float count_;
  float table_[kTableSize];
  float starts_[kTableSize];  // of the numbers that are nearest to each level
};

// 0 where that is not finite.
HWY_INLINE Vector quotient(Vector above, Vector below) {
  const Vector result = hn::Div(above, below);
  return hn::IfThenElseZero(hn::IsFinite(result), result);
}

// The weight of the largest magnitude, or NaN.
HWY_INLINE Vector extreme_of(const float* weights, int count) {
  Vector extreme = hn::Zero(Tag());
  for (int i = 0; i < count; ++i) {
    const Vector weight = hn::LoadU(Tag(), weights + i * kPanelWidth);
    extreme = hn::IfThenElse(hn::Gt(hn::Abs(weight), hn::Abs(extreme)), weight, extreme);
    extreme = hn::IfThenElse(hn::IsFinite(weight), extreme, hn::NaN(Tag()));
  }
  return extreme;
}

// Each trial rounds the weights, and fits a scale to those levels by least squares.
HWY_INLINE Vector best_scale(const Levels& levels, const float* weights, int count) {
  constexpr int kTrialsEachWay = 4;
  const Vector extreme = extreme_of(weights, count);
  Vector shares[BlockFormat::kRunWeights];  // of the extreme, so that no square overflows
  for (int i = 0; i < count; ++i)
    shares[i] = quotient(hn::LoadU(Tag(), weights + i * kPanelWidth), extreme);

  Vector best = hn::Zero(Tag());
  Vector most_explained = hn::Zero(Tag());
  for (const float end : {levels.lowest(), levels.highest()}) {
    for (int trial = -kTrialsEachWay; trial <= kTrialsEachWay; ++trial) {
      const Vector place = hn::Set(Tag(), end + levels.mean_gap() * trial / kTrialsEachWay);
      Vector products = hn::Zero(Tag());
      Vector squares = hn::Zero(Tag());
      for (int i = 0; i < count; ++i) {
        const Vector level = levels.nearest(hn::Mul(shares[i], place));
        products = hn::MulAdd(shares[i], level, products);
        squares = hn::MulAdd(level, level, squares);
      }
      const Vector scale = quotient(products, squares);
      const Vector explained = hn::Mul(scale, products);
      best = hn::IfThenElse(hn::Gt(explained, most_explained), scale, best);
      most_explained = hn::Max(explained, most_explained);
    }
  }
  return hn::Mul(best, extreme);
}

void search_panel(const BlockFormat& format, const float* weights, float* scales) {
  const Levels levels(format);
  for (int lane = 0; lane < kPanelWidth; lane += kLanes) {
    const Vector scale = format.code_bits < 8
                             ? best_scale(levels, weights + lane, format.group)
                             : hn::Div(hn::Abs(extreme_of(weights + lane, format.group)),
                                       hn::Set(Tag(), levels.highest()));
    hn::StoreU(scale, Tag(), scales + lane);
  }
}

void code_panel(const BlockFormat& format, const float* weights, const float* scales,
                ColumnQuads* quads) {
  const Levels levels(format);
  for (int lane = 0; lane < kPanelWidth; lane += kLanes) {
    const Vector scale = hn::LoadU(Tag(), scales + lane);
    for (int quad = 0; quad < format.group / 4; ++quad) {
      Words codes = hn::Zero(WordTag());
      for (int i = 0; i < 4; ++i) {
        const Vector weight = hn::LoadU(Tag(), weights + (4 * quad + i) * kPanelWidth + lane);
        codes =
            hn::Or(codes, hn::ShiftLeftSame(levels.nearest_code(quotient(weight, scale)), 8 * i));
      }
      hn::StoreU(codes, WordTag(), reinterpret_cast<int32_t*>(&quads[quad][lane]));
    }
  }
}

}  // namespace streams

using streams::code_panel;
using streams::search_panel;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(search_panel);
HWY_EXPORT(code_panel);

ColumnScales search_scales(const BlockFormat& format, const float* weights) {
  ColumnScales scales;
  HWY_DYNAMIC_DISPATCH(search_panel)(format, weights, scales.data());
  return scales;
}

void find_codes(const BlockFormat& format, const float* weights, const ColumnScales& scales,
                ColumnQuads* quads) {
  HWY_DYNAMIC_DISPATCH(code_panel)(format, weights, scales.data(), quads);
}

}  // namespace troupe::core
#endif
