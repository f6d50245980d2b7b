#pragma once

#include <cstdint>
#include <vector>

#include "base/memory.hpp"
#include "compute/kernels/window.hpp"

namespace troupe::core {

// Between one plane of an image and a matrix that has a row for each tap of a window and a column
// for each of some consecutive outputs. It is worked out once and then serves every channel.
class Unfolding {
 public:
  Unfolding(const Window& window, Interval outputs);

  // Padding reads as zero. Both are for float and double, and this one for bytes too.
  template <class T>
  void unfold(const T* plane, T* matrix) const;
  // Adds each element of the matrix to its place in the plane.
  template <class T>
  void fold(const T* matrix, T* plane) const;

 private:
  // Adjacent in the matrix, and a stride apart in the plane.
  struct Run {
    int64_t in_matrix;
    int64_t in_plane;
    int64_t count;
  };

  int64_t stride_;
  int64_t matrix_size_;
  int64_t covered_ = 0;
  MemoryCharge charge_;
  std::vector<Run> runs_;
};

}  // namespace troupe::core
