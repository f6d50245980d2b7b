// Reads packed panels in several long streams, since memory delivers more to those than to one.

#if defined(TROUPE_PANEL_STREAMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_PANEL_STREAMS_INL
#undef TROUPE_PANEL_STREAMS_INL
#else
#define TROUPE_PANEL_STREAMS_INL
#endif

#include <algorithm>

#include <hwy/highway.h>

#include "base/rounding.hpp"
#include "compute/kernels/vector_steps-inl.hpp"
#include "graph/panel_layout.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::streams {

using Tag = hn::CappedTag<float, kPanelWidth>;
using WordTag = hn::RebindToSigned<Tag>;
using Vector = hn::Vec<Tag>;
using Words = hn::Vec<WordTag>;

inline constexpr int kLanes = hn::MaxLanes(Tag());
inline constexpr int kVectorsInPanel = kPanelWidth / kLanes;
inline constexpr int64_t kLineBytes = PanelLayout::kLineBytes;
inline constexpr int64_t kBytesAhead = 1024;
inline constexpr float kFloat8Shortfall = 256;
inline constexpr bool kHasManyRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;

// One vector of a panel's columns. Offsets are in bytes from the start of the panel.
struct Lanes {
  const std::byte* panel;
  int64_t first;

  template <class T>
  HWY_INLINE auto load(int64_t offset) const {
    return hn::LoadU(hn::Rebind<T, Tag>(), reinterpret_cast<const T*>(panel + offset) + first);
  }

  template <class Byte>
  HWY_INLINE Words words(int64_t offset) const {
    return hn::PromoteTo(WordTag(), load<Byte>(offset));
  }

  HWY_INLINE Vector zeros(int64_t offset, bool real) const {
    return real ? load<float>(offset) : hn::ConvertTo(Tag(), words<uint8_t>(offset));
  }

  // Of float8e4m3fn, with the bits moved to their places in a float16. That has a larger bias, so
  // these are too small by kFloat8Shortfall.
  HWY_INLINE Vector float8s(int64_t offset) const {
    const hn::Rebind<int16_t, Tag> halves;
    const auto moved = hn::ShiftLeft<7>(hn::PromoteTo(halves, load<int8_t>(offset)));
    const auto bits = hn::AndNot(hn::Set(halves, 1 << 14), moved);
    return hn::PromoteTo(Tag(), hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), bits));
  }
  HWY_INLINE Vector float8_scales(int64_t offset) const {
    return hn::Mul(load<float>(offset), hn::Set(Tag(), kFloat8Shortfall));
  }
};

// The columns that are summed together: one panel from each of several runs of panels. Past the
// matrix's end, its last panel is repeated.
template <int kLeastVectors>
class Tile {
 public:
  static constexpr int kPanels = divide_up(kLeastVectors, kVectorsInPanel);
  static constexpr int kVectors = kPanels * kVectorsInPanel;

  static int64_t count(int64_t panels) { return divide_up(panels, kPanels); }

  Tile(const std::byte* matrix, int64_t panel_bytes, int64_t panels, int64_t index)
      : panel_bytes_(panel_bytes) {
    for (int run = 0; run < kPanels; ++run) {
      const int64_t panel = std::min(run * count(panels) + index, panels - 1);
      columns_[run] = panel * kPanelWidth;
      panels_[run] = matrix + panel * panel_bytes;
    }
  }

  int64_t panel_bytes() const { return panel_bytes_; }

  HWY_INLINE Lanes operator[](int vector) const {
    return {panels_[vector / kVectorsInPanel], vector % kVectorsInPanel * kLanes};
  }

  // Past a panel's end lies that of the next tile.
  HWY_INLINE void prefetch(int64_t offset) const {
    TROUPE_UNROLLED(run, kPanels) __builtin_prefetch(panels_[run] + offset);
  }

  HWY_INLINE int64_t column(int vector) const {
    return columns_[vector / kVectorsInPanel] + (*this)[vector].first;
  }
  HWY_INLINE void add_earlier(Vector (&sums)[kVectors], const float* row) const {
    TROUPE_UNROLLED(v, kVectors) sums[v] = hn::Add(sums[v], hn::LoadU(Tag(), row + column(v)));
  }
  HWY_INLINE void store(const Vector (&sums)[kVectors], float* row) const {
    TROUPE_UNROLLED(v, kVectors) hn::StoreU(sums[v], Tag(), row + column(v));
  }

 private:
  int64_t panel_bytes_;
  const std::byte* panels_[kPanels];
  int64_t columns_[kPanels];
};

}  // namespace troupe::core::HWY_NAMESPACE::streams
HWY_AFTER_NAMESPACE();

#endif
