#include "compute/kernels/strips.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/strips.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

// The last vector of a strip overlaps the one before, so short strips need no loop for the rest.
template <class T, size_t kMostLanes = hn::MaxLanes(hn::ScalableTag<T>())>
void copy_strips(const T* from, T* to, Strips strips) {
  const hn::CappedTag<T, kMostLanes> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t last = strips.width - lanes;
  if (last < 0) {
    if constexpr (kMostLanes > 1) copy_strips<T, kMostLanes / 2>(from, to, strips);
    return;
  }
  for (; last <= lanes && strips.count > 0;
       --strips.count, from += strips.from_step, to += strips.to_step) {
    hn::StoreU(hn::LoadU(d, from), d, to);
    hn::StoreU(hn::LoadU(d, from + last), d, to + last);
  }
  for (int64_t i = 0; i < strips.count; ++i, from += strips.from_step, to += strips.to_step) {
    for (int64_t first = 0; first < last; first += lanes)
      hn::StoreU(hn::LoadU(d, from + first), d, to + first);
    hn::StoreU(hn::LoadU(d, from + last), d, to + last);
  }
}

template <class T, bool kMaximum>
void combine_strips(const T* from, T* to, Strips strips) {
  if (strips.from_step == strips.width && strips.to_step == strips.width)
    strips = {strips.width * strips.count};
  const auto combine = [&](auto d, int64_t i) HWY_ATTR {
    const auto next = hn::LoadU(d, from + i);
    const auto so_far = hn::LoadU(d, to + i);
    if constexpr (!kMaximum)
      hn::StoreU(hn::Add(next, so_far), d, to + i);
    else if constexpr (std::is_integral_v<T>)
      hn::StoreU(hn::Max(next, so_far), d, to + i);
    else
      hn::StoreU(hn::IfThenElse(hn::Or(hn::Gt(next, so_far), hn::IsNaN(so_far)), next, so_far), d,
                 to + i);
  };
  const int64_t count = strips.count;
  if (strips.width == 1) {
    for (int64_t i = 0; i < count; ++i, from += strips.from_step, to += strips.to_step)
      combine(hn::CappedTag<T, 1>(), 0);
    return;
  }
  for (int64_t i = 0; i < count; ++i, from += strips.from_step, to += strips.to_step)
    in_vector_steps<T>(strips.width, combine);
}

template <class T>
void add_scaled_strip(const T* from, T factor, T* to, int64_t width) {
  in_vector_steps<T>(width, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::LoadU(d, from + i), hn::Set(d, factor), hn::LoadU(d, to + i)), d,
               to + i);
  });
}

template <class T>
void add_deviations_of_strip(const T* from, const T* centers, T* to, int64_t width) {
  in_vector_steps<T>(width, [=](auto d, int64_t i) HWY_ATTR {
    const auto centered = hn::Sub(hn::LoadU(d, from + i), hn::LoadU(d, centers + i));
    hn::StoreU(hn::MulAdd(centered, centered, hn::LoadU(d, to + i)), d, to + i);
  });
}

template <class T>
void scale_strip(const T* from, T factor, T shift, T* to, int64_t width) {
  in_vector_steps<T>(width, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::LoadU(d, from + i), hn::Set(d, factor), hn::Set(d, shift)), d,
               to + i);
  });
}

template <class T>
void scale_each_in_strip(const T* from, const T* centers, const T* factors, const T* shifts, T* to,
                         int64_t width) {
  in_vector_steps<T>(width, [=](auto d, int64_t i) HWY_ATTR {
    const auto centered = hn::Sub(hn::LoadU(d, from + i), hn::LoadU(d, centers + i));
    hn::StoreU(hn::MulAdd(centered, hn::LoadU(d, factors + i), hn::LoadU(d, shifts + i)), d,
               to + i);
  });
}

template <class T>
void divide_strip(const T* from, T divisor, T* to, int64_t width) {
  in_vector_steps<T>(width, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::Div(hn::LoadU(d, from + i), hn::Set(d, divisor)), d, to + i);
  });
}

template <class T>
StripLoops<T> strip_loops_of() {
  return {copy_strips<T>,
          combine_strips<T, false>,
          combine_strips<T, true>,
          add_scaled_strip<T>,
          add_deviations_of_strip<T>,
          scale_strip<T>,
          scale_each_in_strip<T>,
          divide_strip<T>};
}

StripLoops<float> float_strip_loops() {
  return strip_loops_of<float>();
}

StripLoops<double> double_strip_loops() {
  return strip_loops_of<double>();
}

StripLoops<uint8_t> uint8_strip_loops() {
  return {.copy = copy_strips<uint8_t>, .maximize = combine_strips<uint8_t, true>};
}

StripLoops<int8_t> int8_strip_loops() {
  return {.copy = copy_strips<int8_t>, .maximize = combine_strips<int8_t, true>};
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(float_strip_loops);
HWY_EXPORT(double_strip_loops);
HWY_EXPORT(uint8_strip_loops);
HWY_EXPORT(int8_strip_loops);

template <>
StripLoops<float> strip_loops() {
  return HWY_DYNAMIC_DISPATCH(float_strip_loops)();
}

template <>
StripLoops<double> strip_loops() {
  return HWY_DYNAMIC_DISPATCH(double_strip_loops)();
}

template <>
StripLoops<uint8_t> strip_loops() {
  return HWY_DYNAMIC_DISPATCH(uint8_strip_loops)();
}

template <>
StripLoops<int8_t> strip_loops() {
  return HWY_DYNAMIC_DISPATCH(int8_strip_loops)();
}

}  // namespace troupe::core
#endif
