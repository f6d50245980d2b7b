#pragma once

#include <cstdint>
#include <span>

#include "base/function_ref.hpp"
#include "base/tensor.hpp"

namespace troupe::core {

// What a few passes over a row cost, in the units of parallel_for().
constexpr double row_effort(int64_t length) {
  constexpr double kReductions = 32;
  return kReductions + length;
}

void map_lane_bytes(const Tensor& from, const Shape& axes, Tensor& to,
                    FunctionRef<void(const void*, void*, int64_t)> map);

// Calls map(row, result) over threads, once for each set of elements that differ only on `axes`,
// laid out as a dense row. `to` has the type and shape of `from`, which is not empty.
template <class T, class Map>
void map_lanes(const Tensor& from, const Shape& axes, Tensor& to, const Map& map) {
  map_lane_bytes(from, axes, to, [&](const void* row, void* result, int64_t length) {
    map(std::span(static_cast<const T*>(row), length), static_cast<T*>(result));
  });
}

}  // namespace troupe::core
