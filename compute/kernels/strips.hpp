#pragma once

#include <cstdint>

namespace troupe::core {

// `count` runs of `width` adjacent elements, whose starts are a step apart on either side.
struct Strips {
  int64_t width;
  int64_t count = 1;
  int64_t from_step = 0;
  int64_t to_step = 0;
};

// The SIMD loops from which pools, resampling and per-channel arithmetic are made. They are
// pointers so that a caller chooses the SIMD target once for many short calls. Bytes have only
// copy and maximize.
template <class T>
struct StripLoops {
  // to = from, to += from, and to = max(to, from), which passes over NaN.
  void (*copy)(const T* from, T* to, Strips strips);
  void (*add)(const T* from, T* to, Strips strips);
  void (*maximize)(const T* from, T* to, Strips strips);
  // to += from * factor.
  void (*add_scaled)(const T* from, T factor, T* to, int64_t width);
  // to += (from - center) ^ 2, with a center for each element.
  void (*add_deviations)(const T* from, const T* centers, T* to, int64_t width);
  // to = from * factor + shift.
  void (*scale)(const T* from, T factor, T shift, T* to, int64_t width);
  // to = (from - center) * factor + shift, with three for each element.
  void (*scale_each)(const T* from, const T* centers, const T* factors, const T* shifts, T* to,
                     int64_t width);
  // to = from / divisor. A product with the reciprocal would miss exact quotients.
  void (*divide)(const T* from, T divisor, T* to, int64_t width);
};

template <class T>
StripLoops<T> strip_loops();
template <>
StripLoops<float> strip_loops();
template <>
StripLoops<double> strip_loops();
template <>
StripLoops<uint8_t> strip_loops();
template <>
StripLoops<int8_t> strip_loops();

}  // namespace troupe::core
