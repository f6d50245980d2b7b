#pragma once

#include <concepts>

// For counts and sizes: neither operand is negative, and their sum does not overflow.
namespace troupe::core {

constexpr auto divide_up(std::integral auto count, std::integral auto unit) {
  return (count + unit - 1) / unit;
}

constexpr auto round_up(std::integral auto count, std::integral auto unit) {
  return divide_up(count, unit) * unit;
}

}  // namespace troupe::core
