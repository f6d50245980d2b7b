#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.hpp"

namespace troupe::core {

// The integers in [begin, end); never reversed.
struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  // The part that `outer` has too. It lies inside that even if it is empty.
  Interval within(Interval outer) const {
    return {std::clamp(begin, outer.begin, outer.end), std::clamp(end, outer.begin, outer.end)};
  }
};

// How a window slides along one axis. A *tap* is one of the `kernel` places that it reads.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  // Outside [0, input), this lies in the padding.
  int64_t position(int64_t out, int64_t tap) const {
    return out * stride + tap * dilation - pad_begin;
  }

  // The taps of one output, and the outputs of one tap, that read the input and not the padding.
  Interval taps_inside(int64_t out) const;
  Interval outputs_inside(int64_t tap) const;
  // The outputs that read no padding at all.
  Interval interior() const;
};

// A sliding window over the spatial axes of one image. A *row* runs along the last of them.
// Positions, rows and taps are all numbered in row-major order.
struct Window {
  std::vector<WindowAxis> axes;

  int64_t rank() const { return std::ssize(axes); }
  const WindowAxis& last() const { return axes.back(); }
  int64_t input_size() const { return product(&WindowAxis::input); }
  int64_t output_size() const { return product(&WindowAxis::output); }
  int64_t kernel_size() const { return product(&WindowAxis::kernel); }
  // Whether each output reads just the input at its own position.
  bool is_pointwise() const;

  // Calls visit(input row, kernel row) for each row of the input that an output row reads.
  void for_each_input_row(int64_t output_row, FunctionRef<void(int64_t, int64_t)> visit) const;
  // Calls visit(row, its part) for each row that some consecutive outputs touch.
  void for_each_output_row(Interval outputs, FunctionRef<void(int64_t, Interval)> visit) const;

 private:
  int64_t product(int64_t WindowAxis::* size) const;
};

}  // namespace troupe::core
