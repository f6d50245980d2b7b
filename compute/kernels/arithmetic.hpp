#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

// Arithmetic on single numbers that is defined for all of them: integers wrap, and NaN spreads.
namespace troupe::core::arithmetic {

// The type in which sums and products of T cannot overflow.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>>;

inline constexpr auto add = []<class T>(T a, T b) -> T { return Wrapping<T>(a) + Wrapping<T>(b); };
inline constexpr auto subtract = []<class T>(T a, T b) -> T {
  return Wrapping<T>(a) - Wrapping<T>(b);
};
inline constexpr auto multiply = []<class T>(T a, T b) -> T {
  return Wrapping<T>(a) * Wrapping<T>(b);
};
inline constexpr auto negate = []<class T>(T x) -> T { return -Wrapping<T>(x); };

inline constexpr auto absolute = []<class T>(T x) -> T {
  if constexpr (std::is_floating_point_v<T>)
    return std::abs(x);
  else
    return x > 0 || std::is_unsigned_v<T> ? x : negate(x);
};

template <class T>
bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

inline constexpr auto maximum = []<class T>(T a, T b) -> T { return a > b || is_nan(a) ? a : b; };
inline constexpr auto minimum = []<class T>(T a, T b) -> T { return a < b || is_nan(a) ? a : b; };

// Infinite, where the type allows.
template <class T>
inline constexpr T kHighest = std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity()
                                                          : std::numeric_limits<T>::max();
template <class T>
inline constexpr T kLowest =
    std::is_floating_point_v<T> ? negate(kHighest<T>) : std::numeric_limits<T>::min();

// Towards zero, with NaN as 0. Out of range, int32 and int64 saturate. Other types wrap, as they do
// on x86, from the least of those two that holds them.
template <class Integer, class Float>
Integer truncate(Float x) {
  using Wide =
      std::conditional_t<sizeof(Integer) < 4 || std::is_same_v<Integer, int32_t>, int32_t, int64_t>;
  constexpr Float kBound = -static_cast<Float>(kLowest<Wide>);
  if (std::abs(x) < kBound) return static_cast<Wide>(x);
  if (std::is_same_v<Integer, uint64_t> && x > 0)
    return x < 2 * kBound ? static_cast<Integer>(x) : kHighest<Integer>;
  if (std::isnan(x)) return 0;
  return static_cast<Integer>(x > 0 ? kHighest<Wide> : kLowest<Wide>);
}

}  // namespace troupe::core::arithmetic
