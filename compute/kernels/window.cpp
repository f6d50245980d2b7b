#include "compute/kernels/window.hpp"

#include <algorithm>

#include "base/rounding.hpp"

namespace troupe::core {
namespace {

// The i in [0, count) for which first + i * step lies in [0, limit).
Interval steps_inside(int64_t first, int64_t step, int64_t count, int64_t limit) {
  const auto steps_to = [&](int64_t goal) {
    if (first >= goal) return int64_t{0};
    if (first + (count - 1) * step < goal) return count;
    return step == 1 ? goal - first : divide_up(goal - first, step);
  };
  return {steps_to(0), steps_to(limit)};
}

// Walks the taps of the last of `axes` inside those of the others.
void walk_window_rows(std::span<const WindowAxis> axes, int64_t output_row,
                      FunctionRef<void(int64_t, int64_t)> visit) {
  if (axes.empty()) return visit(0, 0);
  const WindowAxis& axis = axes.back();
  const int64_t out = axes.size() == 1 ? output_row : output_row % axis.output;
  const Interval taps = axis.taps_inside(out);
  const auto visit_taps = [&](int64_t input_row, int64_t kernel_row) {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap)
      visit(input_row * axis.input + axis.position(out, tap), kernel_row * axis.kernel + tap);
  };
  if (axes.size() == 1) return visit_taps(0, 0);
  walk_window_rows(axes.first(axes.size() - 1), output_row / axis.output, visit_taps);
}

}  // namespace

Interval WindowAxis::taps_inside(int64_t out) const {
  return steps_inside(position(out, 0), dilation, kernel, input);
}

Interval WindowAxis::outputs_inside(int64_t tap) const {
  return steps_inside(position(0, tap), stride, output, input);
}

Interval WindowAxis::interior() const {
  const int64_t begin = outputs_inside(0).begin;
  return {begin, std::max(begin, outputs_inside(kernel - 1).end)};
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  });
}

void Window::for_each_input_row(int64_t output_row,
                                FunctionRef<void(int64_t, int64_t)> visit) const {
  walk_window_rows(std::span(axes).first(axes.size() - 1), output_row, visit);
}

void Window::for_each_output_row(Interval outputs,
                                 FunctionRef<void(int64_t, Interval)> visit) const {
  const int64_t width = last().output;
  for (int64_t row = outputs.begin / width; row * width < outputs.end; ++row)
    visit(row, {std::max<int64_t>(outputs.begin - row * width, 0),
                std::min(outputs.end - row * width, width)});
}

int64_t Window::product(int64_t WindowAxis::* size) const {
  int64_t result = 1;
  for (const WindowAxis& axis : axes) result *= axis.*size;
  return result;
}

}  // namespace troupe::core
