#pragma once

#include <cstdint>
#include <span>

namespace troupe::core {

// Exponentials come times this, so that none is subnormal, which would stall every product with it.
inline constexpr int64_t kExponentialLift = int64_t{1} << 32;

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

// How a mask changes a score. A mask that replaces scores has zeros for those that it keeps.
enum class MaskRule { kAdd = 0, kReplace = 1, kMaximum = 2 };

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
  // to = exp(from * scale + bias - largest) * kExponentialLift. The bias may be null.
  Exponentials<T> (*exponentiate)(std::span<const T> from, T scale, const T* bias, T* to);
  void (*apply)(std::span<const T> from, const Affine<T>& affine, T* to);
  // Over (element - center).
  double (*sum)(std::span<const T> row, Summand summand, T center);
  // NaN if any element is.
  T (*largest_magnitude)(std::span<const T> row);
  // Scales the scores, and then masks them.
  void (*mask)(std::span<T> scores, T scale, MaskRule rule, const T* mask);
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
