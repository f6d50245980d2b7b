#include "compute/kernels/convolution.hpp"

#include <algorithm>

#include "base/rounding.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/unfolding.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// How many columns of an unfolded matrix are made at once, so that it stays in the cache.
int64_t unfolded_columns(int64_t rows, int64_t positions) {
  constexpr int64_t kElements = 64 << 10;
  constexpr int64_t kUnit = 64;  // the widest tile of a product
  return std::min(positions, std::max(kElements / rows / kUnit, int64_t{1}) * kUnit);
}

struct FilterProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int64_t out_stride;

  void run(MatrixView<float> left, MatrixView<float> right, const float* bias, float* out) const {
    multiply({.rows = rows,
              .depth = depth,
              .columns = columns,
              .left = left,
              .right = right,
              .out = out,
              .out_stride = out_stride,
              .epilogue = {.row_bias = bias}});
  }

  void run(MatrixView<double> left, MatrixView<double> right, const double* bias,
           double* out) const {
    Tensor sums(kFloat64, {rows, columns});
    multiply_plain(rows, depth, columns, left, right, sums.mutable_data<double>());
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        out[row * out_stride + column] =
            sums.data<double>()[row * columns + column] + (bias != nullptr ? bias[row] : 0);
  }
};

// Some outputs of every filter, from a matrix that has a column for each and `stride` between rows.
template <class T>
void apply_filters(int64_t groups, const T* matrix, int64_t stride, const Tensor& filters,
                   const Tensor& bias, int64_t image, Interval outputs, Tensor& y) {
  const int64_t positions = y.shape().product(2, y.rank());
  const FilterProduct product = {y.dim(1) / groups, filters.size() / y.dim(1), outputs.size(),
                                 positions};
  T* out = y.mutable_data<T>() + image * y.dim(1) * positions + outputs.begin;
  const double cost = 0.25 * product.rows * product.depth * product.columns;
  parallel_for(groups, cost, [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      const int64_t first = group * product.rows;
      product.run(MatrixView<T>{filters.data<T>() + first * product.depth, product.depth},
                  MatrixView<T>{matrix + group * product.depth * stride, stride},
                  bias ? bias.data<T>() + first : nullptr, out + first * positions);
    }
  });
}

// For planes [first, first + count) of y.
template <class T>
void fill_with_bias(const Tensor& bias, int64_t first, int64_t count, Tensor& y) {
  const int64_t size = y.shape().product(2, y.rank());
  for (int64_t plane = first; plane < first + count; ++plane)
    std::fill_n(y.mutable_data<T>() + plane * size, size,
                bias ? bias.data<T>()[plane % y.dim(1)] : 0);
}

// With no input to read, only the bias is left.
bool gives_only_bias(const Tensor& source, const Tensor& bias, Tensor& y) {
  if (source.size() > 0) return false;
  with_float_type(y.type(), [&]<class T>() { fill_with_bias<T>(bias, 0, y.dim(0) * y.dim(1), y); });
  return true;
}

// Adds to `count` planes what `depth` planes of x spread into them.
template <class T>
void spread_into_planes(const Window& window, MatrixView<T> filters, const T* x, int64_t depth,
                        int64_t count, T* planes) {
  const int64_t positions = window.output_size();
  const int64_t taps = window.kernel_size();
  const int64_t width = unfolded_columns(count * taps, positions);
  Tensor matrix(kTypeOf<T>, {count * taps, width});
  for (int64_t first = 0; first < positions; first += width) {
    const Interval part = {first, std::min(first + width, positions)};
    FilterProduct{count * taps, depth, part.size(), part.size()}.run(
        filters, MatrixView<T>{x + first, positions}, nullptr, matrix.mutable_data<T>());
    const Unfolding unfolding(window, part);
    for (int64_t plane = 0; plane < count; ++plane)
      unfolding.fold(matrix.data<T>() + plane * taps * part.size(),
                     planes + plane * window.input_size());
  }
}

// Packing the filters and turning the images on every call pays only for whole vectors of filters
// with many outputs each, and where unfolding would leave products of one row.
const ConvolutionMethod* method_worth_packing_for(const Window& window, int64_t groups,
                                                  const Tensor& filters, const Tensor& y) {
  constexpr int64_t kLeastFilters = 16;
  constexpr int64_t kLeastPixels = 256;
  if (y.type() != kFloat32 || window.is_pointwise() || y.dim(1) < kLeastFilters) return nullptr;
  if (y.dim(1) == groups && filters.dim(1) == 1) return &depthwise_method();
  return groups == 1 && y.dim(0) * window.output_size() >= kLeastPixels ? &patch_method() : nullptr;
}

void convolve_channels_last(const ConvolutionMethod& method, const Window& window, int64_t groups,
                            const Tensor& x, const Tensor& filters, const Tensor& bias, Tensor& y) {
  Tensor packed(kFloat32, method.packed_shape(filters.shape(), groups));
  method.pack(filters, groups, packed);
  const Shape exchange = {0, 2, 1};
  const Tensor pixels = transposed(x.reshaped({x.dim(0), x.dim(1), window.input_size()}), exchange);
  Tensor result(kFloat32, {y.dim(0), window.output_size(), y.dim(1)});
  method.run({.window = window,
              .images = x.dim(0),
              .channels = x.dim(1),
              .filters = y.dim(1),
              .groups = groups,
              .x = pixels.data<float>(),
              .packed = packed.data<float>(),
              .bias = bias ? bias.data<float>() : nullptr,
              .y = result.mutable_data<float>()});
  transpose(result, exchange, y);
}

}  // namespace

void convolve_unfolded(int64_t groups, FunctionRef<void(int64_t, Interval, Tensor&)> fill,
                       const Tensor& filters, const Tensor& bias, Tensor& y) {
  if (gives_only_bias(filters, bias, y)) return;
  const int64_t rows = groups * (filters.size() / y.dim(1));
  const int64_t positions = y.shape().product(2, y.rank());
  const int64_t width = unfolded_columns(rows, positions);
  const int64_t parts = divide_up(positions, width);
  parallel_for(y.dim(0) * parts, 1.0 * filters.size() * width, [&](int64_t begin, int64_t end) {
    Tensor matrix(y.type(), {rows, width});
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % parts * width;
      const Interval outputs = {first, std::min(first + width, positions)};
      fill(task / parts, outputs, matrix);
      with_float_type(y.type(), [&]<class T>() {
        apply_filters(groups, matrix.data<T>(), outputs.size(), filters, bias, task / parts,
                      outputs, y);
      });
    }
  });
}

void convolve(const Window& window, int64_t groups, const Tensor& x, const Tensor& filters,
              const Tensor& bias, Tensor& y) {
  if (gives_only_bias(x, bias, y)) return;
  if (const ConvolutionMethod* method = method_worth_packing_for(window, groups, filters, y))
    return convolve_channels_last(*method, window, groups, x, filters, bias, y);
  const int64_t channels = x.dim(1);
  const int64_t plane = window.input_size();
  with_float_type(x.type(), [&]<class T>() {
    if (window.is_pointwise()) {
      parallel_for(x.dim(0), 1.0 * filters.size() * plane, [&](int64_t begin, int64_t end) {
        for (int64_t image = begin; image < end; ++image)
          apply_filters(groups, x.data<T>() + image * channels * plane, plane, filters, bias, image,
                        {0, plane}, y);
      });
      return;
    }
    const auto unfold = [&](int64_t image, Interval outputs, Tensor& matrix) {
      const Unfolding unfolding(window, outputs);
      const int64_t block = window.kernel_size() * outputs.size();
      for (int64_t channel = 0; channel < channels; ++channel)
        unfolding.unfold(x.data<T>() + (image * channels + channel) * plane,
                         matrix.mutable_data<T>() + channel * block);
    };
    convolve_unfolded(groups, unfold, filters, bias, y);
  });
}

void convolve_transposed(const Window& window, int64_t groups, const Tensor& x,
                         const Tensor& filters, const Tensor& bias, Tensor& y) {
  if (gives_only_bias(x, bias, y)) return;
  // Windows overlap, so threads share out the planes of y: enough to a task for a tall product.
  constexpr int64_t kRowsOfTask = 192;
  const int64_t depth = x.dim(1) / groups;
  const int64_t planes = filters.dim(1);  // of one group
  const int64_t taps = window.kernel_size();
  const int64_t all_groups = x.dim(0) * groups;
  const int64_t least_parts = divide_up(available_threads(), all_groups);
  const int64_t parts = std::min(planes, std::max(planes * taps / kRowsOfTask, least_parts));
  const double cost = 2.0 * depth * planes * taps * window.output_size() / parts;
  with_float_type(x.type(), [&]<class T>() {
    parallel_for(all_groups * parts, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t group = task / parts;  // counted through all images
        const int64_t first = task % parts * planes / parts;
        const int64_t count = (task % parts + 1) * planes / parts - first;
        const T* weights = filters.data<T>() + (group % groups * depth * planes + first) * taps;
        fill_with_bias<T>(bias, group * planes + first, count, y);
        spread_into_planes(window, MatrixView<T>{weights, 1, planes * taps},
                           x.data<T>() + group * depth * window.output_size(), depth, count,
                           y.mutable_data<T>() + (group * planes + first) * window.input_size());
      }
    });
  });
}

}  // namespace troupe::core
