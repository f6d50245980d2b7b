#include "compute/kernels/quantize.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/quantize.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/store_levels-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

template <class D>
HWY_INLINE hn::Vec<D> parameter_at(D d, const float* values, int64_t step, int64_t index) {
  return step == 0 ? hn::Set(d, *values) : hn::LoadU(d, values + index);
}

// T has the size of the type, and holds its bits.
template <class T>
void quantize_as(std::span<const float> from, AffineMap map, FloatRange range, T* to) {
  in_vector_steps<float>(std::ssize(from), [=](auto d, int64_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> integers;
    const hn::Rebind<T, decltype(d)> narrow;
    const auto steps = hn::Div(hn::LoadU(d, &from[i]), parameter_at(d, map.scale, map.step, i));
    const auto level = hn::Add(hn::Round(steps), parameter_at(d, map.zero, map.step, i));
    const auto lowest = hn::Set(d, range.lowest);
    const auto bounded =
        hn::IfThenElse(hn::Gt(level, lowest), hn::Min(level, hn::Set(d, range.highest)), lowest);
    const auto bits = hn::And(hn::ConvertTo(integers, bounded), hn::Set(integers, T(~0)));
    hn::StoreU(hn::DemoteTo(narrow, bits), narrow, to + i);
  });
}

// As many elements as x86 can pack into whole vectors of bytes. Gives their number.
template <class Tag = hn::ScalableTag<float>>
int64_t quantize_lines(std::span<const float> from, float scale, int32_t zero, ElementType type,
                       uint8_t* to) {
  int64_t done = 0;
  if constexpr (HWY_TARGET <= HWY_AVX2) {
    constexpr int kVectors = 4;
    constexpr int64_t kLanes = hn::MaxLanes(Tag());
    const Requantization how = {.type = type, .zero = zero, .bounds = byte_bounds(type, zero)};
    for (; done + kVectors * kLanes <= std::ssize(from); done += kVectors * kLanes) {
      hn::Vec<Tag> steps[kVectors];
      TROUPE_UNROLLED(v, kVectors)
      steps[v] = hn::Div(hn::LoadU(Tag(), &from[done + v * kLanes]), hn::Set(Tag(), scale));
      store_levels(steps, how, to + done);
    }
  }
  return done;
}

void quantize_span(std::span<const float> from, const AffineMap& map, ElementType type, void* to) {
  const auto levels = static_cast<float>(1 << bits_of(type));
  const float lowest = is_signed_integer(type) ? -levels / 2 : 0;
  const FloatRange range = {lowest, lowest + levels - 1};
  if (map.step == 0 && bits_of(type) == 8) {
    const int64_t done = quantize_lines(from, *map.scale, static_cast<int32_t>(*map.zero), type,
                                        static_cast<uint8_t*>(to));
    from = from.subspan(done);
    to = static_cast<uint8_t*>(to) + done;
  }
  if (size_of(type) == 1)
    quantize_as(from, map, range, static_cast<uint8_t*>(to));
  else
    quantize_as(from, map, range, static_cast<uint16_t*>(to));
}

template <class T>
void dequantize_as(const void* from, AffineMap map, std::span<float> to) {
  in_vector_steps<float>(std::ssize(to), [=](auto d, int64_t i) HWY_ATTR {
    const auto stored = hn::LoadU(hn::Rebind<T, decltype(d)>(), static_cast<const T*>(from) + i);
    hn::Vec<decltype(d)> level;
    if constexpr (std::is_same_v<T, float>)
      level = stored;
    else
      level = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<decltype(d)>(), stored));
    const auto steps = hn::Sub(level, parameter_at(d, map.zero, map.step, i));
    hn::StoreU(hn::Mul(steps, parameter_at(d, map.scale, map.step, i)), d, &to[i]);
  });
}

void dequantize_span(const void* from, ElementType type, const AffineMap& map,
                     std::span<float> to) {
  if (type == kFloat32) return dequantize_as<float>(from, map, to);
  if (type == kInt16) return dequantize_as<int16_t>(from, map, to);
  if (type == kUint16) return dequantize_as<uint16_t>(from, map, to);
  if (is_signed_integer(type)) return dequantize_as<int8_t>(from, map, to);
  dequantize_as<uint8_t>(from, map, to);
}

FloatRange range_of_span(std::span<const float> values) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  auto lowest = hn::Zero(d);
  auto highest = hn::Zero(d);
  size_t i = 0;
  for (; i + lanes <= values.size(); i += lanes) {
    const auto loaded = hn::LoadU(d, &values[i]);
    const auto numbers = hn::IfThenElseZero(hn::Eq(loaded, loaded), loaded);
    lowest = hn::Min(lowest, numbers);
    highest = hn::Max(highest, numbers);
  }
  FloatRange range = {hn::GetLane(hn::MinOfLanes(d, lowest)),
                      hn::GetLane(hn::MaxOfLanes(d, highest))};
  for (const float value : values.subspan(i))
    range = {std::min(range.lowest, value), std::max(range.highest, value)};
  return range;
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(quantize_span);
HWY_EXPORT(dequantize_span);
HWY_EXPORT(range_of_span);

void quantize_run(std::span<const float> from, const AffineMap& map, ElementType type, void* to) {
  HWY_DYNAMIC_DISPATCH(quantize_span)(from, map, type, to);
}

void dequantize_run(const void* from, ElementType type, const AffineMap& map, std::span<float> to) {
  HWY_DYNAMIC_DISPATCH(dequantize_span)(from, type, map, to);
}

FloatRange range_around_zero(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(range_of_span)(values);
}

}  // namespace troupe::core
#endif
