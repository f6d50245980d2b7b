#include "compute/ops/sorting/order_keys.hpp"

#include <bit>
#include <cmath>
#include <type_traits>

#include "base/type_dispatch.hpp"

namespace troupe::core {
namespace {

template <class T>
uint64_t order_key(T number) {
  constexpr uint64_t kTopBit = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    // Adding zero turns -0 into +0.
    const auto bits = std::bit_cast<int64_t>(static_cast<double>(number) + 0.0);
    return std::isnan(number) ? UINT64_MAX : bits ^ ((bits >> 63) | kTopBit);
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<uint64_t>(number) ^ kTopBit;
  } else {
    return number;
  }
}

}  // namespace

void fill_order_keys(const Tensor& numbers, int64_t first, int64_t stride,
                     std::span<uint64_t> keys) {
  with_numeric_type(numbers.type(), [&]<class T>() {
    const T* from = numbers.data<T>() + first;
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = order_key(from[i * stride]);
  });
}

}  // namespace troupe::core
