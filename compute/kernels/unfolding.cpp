#include "compute/kernels/unfolding.hpp"

#include <algorithm>

#include "compute/kernels/strips.hpp"

namespace troupe::core {

Unfolding::Unfolding(const Window& window, Interval outputs)
    : stride_(window.last().stride), matrix_size_(window.kernel_size() * outputs.size()) {
  const WindowAxis& axis = window.last();
  const int64_t most_runs = window.kernel_size() * (outputs.size() / axis.output + 2);
  charge_.resize(most_runs * sizeof(Run));
  runs_.reserve(most_runs);
  window.for_each_output_row(outputs, [&](int64_t row, Interval part) {
    window.for_each_input_row(row, [&](int64_t input_row, int64_t kernel_row) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const Interval inside = axis.outputs_inside(tap);
        const int64_t first = std::max(inside.begin, part.begin);
        const int64_t count = std::min(inside.end, part.end) - first;
        if (count <= 0) continue;
        const int64_t column = row * axis.output + first - outputs.begin;
        runs_.push_back({(kernel_row * axis.kernel + tap) * outputs.size() + column,
                         input_row * axis.input + axis.position(first, tap), count});
        covered_ += count;
      }
    });
  });
}

template <class T>
void Unfolding::unfold(const T* plane, T* matrix) const {
  if (covered_ < matrix_size_) std::fill_n(matrix, matrix_size_, T{0});
  for (const Run& run : runs_) {
    const T* from = plane + run.in_plane;
    T* to = matrix + run.in_matrix;
    if (stride_ == 1)
      std::copy_n(from, run.count, to);
    else
      for (int64_t i = 0; i < run.count; ++i) to[i] = from[i * stride_];
  }
}

template <class T>
void Unfolding::fold(const T* matrix, T* plane) const {
  const auto add = strip_loops<T>().add;
  for (const Run& run : runs_)
    add(matrix + run.in_matrix, plane + run.in_plane, {1, run.count, 1, stride_});
}

template void Unfolding::unfold(const float*, float*) const;
template void Unfolding::unfold(const double*, double*) const;
template void Unfolding::unfold(const uint8_t*, uint8_t*) const;
template void Unfolding::fold(const float*, float*) const;
template void Unfolding::fold(const double*, double*) const;

}  // namespace troupe::core
