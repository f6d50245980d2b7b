#pragma once

#include <array>
#include <cstdint>

#include "base/function_ref.hpp"
#include "base/shape.hpp"

namespace troupe::core {

// Nested loops that step through several arrays at once, each with strides of its own.
class Walk {
 public:
  static constexpr size_t kMostArrays = 8;
  using Offsets = std::array<int64_t, kMostArrays>;  // one for each array, in elements

  struct Axis {
    int64_t size;
    Offsets strides;
  };

  // Adds an inner loop. One of size 1 is dropped, and one that continues the last is merged with
  // it.
  void add(const Axis& axis);
  // Takes a loop out. A walk without loops has one position, and gives an axis of size 1.
  Axis remove(int64_t axis);
  Axis remove_innermost() { return remove(rank_ - 1); }

  int64_t rank() const { return rank_; }
  const Axis& operator[](int64_t axis) const { return axis < 0 ? kSingle : axes_[axis]; }
  const Axis& innermost() const { return (*this)[rank_ - 1]; }
  int64_t size() const;

  // Calls run(offsets, position, count) for each stretch of the innermost loop, for the positions
  // in [begin, end).
  using Run = FunctionRef<void(const Offsets&, int64_t, int64_t)>;
  void visit(int64_t begin, int64_t end, Run run) const;
  // The same for all positions, over threads.
  void visit_in_parallel(double cost_each, Run run) const;

 private:
  // Tile splits every axis in two.
  static constexpr int64_t kMostAxes = 2 * Shape::kMaxRank;
  static constexpr Axis kSingle = {1, {}};

  int64_t rank_ = 0;
  std::array<Axis, kMostAxes> axes_;
};

// The strides that read a tensor of shape `from` as if it were broadcast to `rank` axes.
Shape broadcast_strides(const Shape& from, int64_t rank);

}  // namespace troupe::core
