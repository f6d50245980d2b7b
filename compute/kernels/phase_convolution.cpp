#include "compute/kernels/phase_convolution.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/rounding.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/kernels/patch_convolution.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/kernels/strips.hpp"

namespace troupe::core {
namespace {

int64_t taps_of_phase(int64_t kernel, int64_t stride) {
  return divide_up(kernel, stride);
}

// For each tap of the kernel, its phase and its place among that phase's taps.
std::vector<std::pair<int64_t, int64_t>> phases_of_taps(const Shape& filters,
                                                        std::span<const int64_t> strides) {
  std::vector<std::pair<int64_t, int64_t>> places = {{0, 0}};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int64_t stride = strides[axis];
    const int64_t taps = taps_of_phase(filters[axis + 2], stride);
    for (const auto& [phase, place] : std::exchange(places, {}))
      for (int64_t tap = 0; tap < filters[axis + 2]; ++tap)
        places.emplace_back(phase * stride + tap % stride, place * taps + taps - 1 - tap / stride);
  }
  return places;
}

// Each of the pixels holds its phases, which `spread` places in y as the taps of a window.
void interleave_phases(const Window& spread, Interval pixels, const float* phases, int64_t depth,
                       float* y) {
  const WindowAxis& axis = spread.last();
  const int64_t rows = spread.output_size() / axis.output;
  const int64_t pixel_size = spread.kernel_size() * depth;
  const auto copy = strip_loops<float>().copy;
  spread.for_each_output_row(pixels, [&](int64_t row, Interval part) {
    float* image = y + row / rows * spread.input_size() * depth;
    spread.for_each_input_row(row % rows, [&](int64_t y_row, int64_t phase_row) {
      const auto place = [&](Interval outputs, Interval taps) {
        if (outputs.size() == 0 || taps.size() == 0) return;
        copy(phases + (outputs.begin - part.begin) * pixel_size +
                 (phase_row * axis.kernel + taps.begin) * depth,
             image + (y_row * axis.input + axis.position(outputs.begin, taps.begin)) * depth,
             {taps.size() * depth, outputs.size(), pixel_size, axis.stride * depth});
      };
      const Interval whole = axis.interior().within(part);
      place(whole, {0, axis.kernel});
      for (const Interval edge : {Interval{part.begin, whole.begin}, {whole.end, part.end}})
        for (int64_t out = edge.begin; out < edge.end; ++out)
          place({out, out + 1}, axis.taps_inside(out));
    });
    phases += part.size() * pixel_size;
  });
}

}  // namespace

Shape phase_filter_shape(const Shape& filters, std::span<const int64_t> strides) {
  Shape phases(strides);
  phases.push_back(filters[1]);
  Shape shape = {phases.element_count(), filters[0]};
  for (size_t axis = 0; axis < strides.size(); ++axis)
    shape.push_back(taps_of_phase(filters[axis + 2], strides[axis]));
  return shape;
}

void split_into_phases(const Tensor& filters, std::span<const int64_t> strides, Tensor& phases) {
  const auto places = phases_of_taps(filters.shape(), strides);
  const int64_t channels = filters.dim(0);
  const int64_t count = filters.dim(1);
  const int64_t taps = phases.shape().product(2, phases.rank());
  const float* from = filters.data<float>();
  float* to = phases.mutable_data<float>();
  std::fill_n(to, phases.size(), 0);
  for (int64_t channel = 0; channel < channels; ++channel)
    for (int64_t filter = 0; filter < count; ++filter)
      for (const auto& [phase, place] : places)
        to[((phase * count + filter) * channels + channel) * taps + place] = *from++;
}

Tensor filters_of_phases(const Shape& filters, std::span<const int64_t> strides,
                         const float* packed) {
  const auto places = phases_of_taps(filters, strides);
  const Shape phases = phase_filter_shape(filters, strides);
  const Panels panels = {packed, kPanelWidth, phases.product(1, phases.rank()) * kPanelWidth};
  Tensor result(kFloat32, filters);
  float* to = result.mutable_data<float>();
  for (int64_t channel = 0; channel < filters[0]; ++channel)
    for (int64_t filter = 0; filter < filters[1]; ++filter)
      for (const auto& [phase, place] : places)
        *to++ = *panels.from(place * filters[0] + channel, phase * filters[1] + filter).data;
  return result;
}

bool convolve_by_phases(const PackedConvolution& transposed) {
  PackedConvolution ordinary = transposed;
  Window spread = transposed.window;
  for (int64_t i = 0; i < spread.rank(); ++i) {
    const WindowAxis& axis = transposed.window.axes[i];
    const int64_t taps = taps_of_phase(axis.kernel, axis.stride);
    // Only the strides that the padding does not crop away entirely are computed.
    const int64_t first = axis.pad_begin / axis.stride;
    const int64_t count = (axis.pad_begin + axis.input - 1) / axis.stride + 1 - first;
    ordinary.window.axes[i] = {
        .input = axis.output, .output = count, .kernel = taps, .pad_begin = taps - 1 - first};
    spread.axes[i] = {.input = axis.input,
                      .output = count,
                      .kernel = axis.stride,
                      .stride = axis.stride,
                      .pad_begin = axis.pad_begin % axis.stride};
  }
  ordinary.filters *= spread.kernel_size();
  std::vector<Tensor> repeated;
  for (const float** row : {&ordinary.bias, &ordinary.scaling.factors, &ordinary.scaling.shifts}) {
    if (*row == nullptr) continue;
    auto* to = repeated.emplace_back(kFloat32, Shape{ordinary.filters}).mutable_data<float>();
    for (int64_t first = 0; first < ordinary.filters; first += transposed.filters)
      std::copy_n(*row, transposed.filters, to + first);
    *row = to;
  }
  std::atomic<bool> met_nan = false;
  for_each_patch_block(ordinary, {0, ordinary.pixels()}, [&](Interval pixels) {
    if (met_nan) return;
    Tensor phases(kFloat32, {pixels.size(), ordinary.filters});
    convolve_patch_block(ordinary, pixels, phases.mutable_data<float>());
    if (std::isnan(row_loops<float>().largest_magnitude(phases.elements<float>()))) met_nan = true;
    interleave_phases(spread, pixels, phases.data<float>(), transposed.filters, transposed.y);
  });
  return !met_nan;
}

}  // namespace troupe::core
