#pragma once

#include <cstdint>
#include <span>

namespace troupe::core {

template <class T>
struct Exponentials {
  T largest;  // of the exponents
  T sum;
};

// (x - center) * factor * scales + offset + biases. Null parts are left out.
template <class T>
struct Affine {
  T center = 0;
  T factor = 1;
  T offset = 0;
  const T* scales = nullptr;
  const T* biases = nullptr;
};

enum class Summand { kValue, kMagnitude, kSquare };

template <class T>
struct Angles {
  const T* cosines;
  const T* sines;
};

// Vector loops over one row, on the calling thread: the parts of softmax, normalisation and
// attention. An output may be where the input is.
template <class T>
struct RowLoops {
  // to = exp(from * scale + bias - largest). The bias may be null.
  Exponentials<T> (*exponentiate)(std::span<const T> from, T scale, const T* bias, T* to);
  void (*apply)(std::span<const T> from, const Affine<T>& affine, T* to);
  // Over (element - center).
  double (*sum)(std::span<const T> row, Summand summand, T center);
  // The length without the elements at the end that are at most `floor`.
  int64_t (*length_above)(std::span<const T> row, T floor);
  // Turns each pair (from[i], from[half + i]). Each half of the result has angles of its own.
  void (*rotate_halves)(const T* from, int64_t half, Angles<T> first, Angles<T> second, T* to);
};

// Those for this CPU.
template <class T>
const RowLoops<T>& row_loops();
template <>
const RowLoops<float>& row_loops();
template <>
const RowLoops<double>& row_loops();

}  // namespace troupe::core
