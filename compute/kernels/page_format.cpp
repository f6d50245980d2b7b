#include "compute/kernels/page_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/page_format.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/page_elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace paged {

template <class Element>
HWY_INLINE float scale_for(const float* numbers, int64_t count) {
  // As integers, magnitudes keep their order, and NaN is the largest.
  const hn::RebindToSigned<Tag> integers;
  auto magnitudes = hn::Zero(integers);
  for (int64_t at = 0; at < count; at += kLanes) {
    const Vector some =
        simd::load_first(Tag(), numbers + at, std::min<int64_t>(kLanes, count - at));
    magnitudes = hn::Max(magnitudes, hn::BitCast(integers, hn::Abs(some)));
  }
  const float largest = hn::GetLane(hn::BitCast(Tag(), hn::MaxOfLanes(integers, magnitudes)));
  if (!std::isfinite(largest)) return std::numeric_limits<float>::quiet_NaN();
  if constexpr (std::is_same_v<Element, float>) return 1;

  constexpr float kLeastMagnitude = 0x1p-60F;
  const float magnitude = std::max(largest, kLeastMagnitude);
  if constexpr (std::is_same_v<Element, int8_t>) return magnitude / 127;
  // A power of two loses nothing.
  constexpr uint32_t kExponentBits = 0x7F80'0000;
  constexpr float kLargestPower = 0x1p14F;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) & kExponentBits) / kLargestPower;
}

// Gives the scale.
template <int64_t kStride, class Element>
HWY_INLINE float store_scaled(const float* numbers, int64_t count, Element* to) {
  const float scale = scale_for<Element>(numbers, count);
  const Vector factor = hn::Set(Tag(), 1 / scale);
  for (int64_t at = 0; at < count; at += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, count - at);
    const Vector scaled = std::isnan(scale)
                              ? hn::Zero(Tag())
                              : hn::Mul(simd::load_first(Tag(), numbers + at, lanes), factor);
    if constexpr (kStride == 1) {
      store_narrowed(scaled, to + at);
    } else {
      Element narrowed[kLanes];
      store_narrowed(scaled, narrowed);
      for (int64_t lane = 0; lane < lanes; ++lane) to[(at + lane) * kStride] = narrowed[lane];
    }
  }
  return scale;
}

void store_one_token(const PageFormat& format, const float* key, const float* value,
                     std::byte* page, int64_t token) {
  with_element(format.type, [&]<class Element>(Element) HWY_ATTR {
    auto* const scales = reinterpret_cast<float*>(page);
    auto* const keys = reinterpret_cast<Element*>(page + PageFormat::kKeysOffset);
    auto* const values = reinterpret_cast<Element*>(page + format.values_offset());
    scales[token] = store_scaled<kPageTokens>(key, format.key_size, keys + token);
    scales[kPageTokens + token] =
        format.values_in_keys
            ? scales[token]
            : store_scaled<1>(value, format.value_size, values + token * format.value_stride());
  });
}

}  // namespace paged

using paged::store_one_token;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(store_one_token);

void store_token(const PageFormat& format, const float* key, const float* value, std::byte* page,
                 int64_t token) {
  HWY_DYNAMIC_DISPATCH(store_one_token)(format, key, value, page, token);
}

}  // namespace troupe::core
#endif
