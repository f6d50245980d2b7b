#include "compute/kernels/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/type_dispatch.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/strips.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// How many taps of an output a mean divides by.
int64_t counted_taps(Pooling pooling, WindowAxis axis, int64_t out) {
  if (pooling == Pooling::kMeanWithPadding) {
    axis.input += axis.pad_begin + axis.pad_end;
    axis.pad_begin = 0;
  }
  return std::max<int64_t>(axis.taps_inside(out).size(), 1);
}

template <class T>
T least_value() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
}

// The input rows of a window are first merged into one, with whole vectors whatever the layout.
template <class T>
class RowPool {
 public:
  RowPool(Pooling pooling, const Window& window, int64_t depth)
      : pooling_(pooling),
        window_(window),
        axis_(window.last()),
        depth_(depth),
        loops_(strip_loops<T>()),
        combine_(pooling == Pooling::kMax ? loops_.maximize : loops_.add),
        neutral_(pooling == Pooling::kMax ? least_value<T>() : T{0}),
        merged_(kTypeOf<T>, {axis_.input, depth}) {
    if (!divides()) return;
    counts_ = Tensor(kTypeOf<T>, {axis_.output});
    for (int64_t out = 0; out < axis_.output; ++out)
      counts_.mutable_data<T>()[out] = counted_taps(pooling, axis_, out);
  }

  void make_row(const T* image, int64_t row, T* y) {
    std::fill_n(y, axis_.output * depth_, neutral_);
    if (const T* merged = merge_rows(image, row)) slide(merged, y);
    if (divides()) divide(row, y);
  }

 private:
  bool divides() const { return pooling_ >= Pooling::kMean; }

  // Null if the window lies in the padding.
  const T* merge_rows(const T* image, int64_t row) {
    T* scratch = merged_.mutable_data<T>();
    const int64_t width = merged_.size();
    const T* merged = nullptr;
    window_.for_each_input_row(row, [&](int64_t input_row, int64_t) {
      const T* next = image + input_row * width;
      if (merged == nullptr) {
        merged = next;
        return;
      }
      if (merged != scratch) std::copy_n(merged, width, scratch);
      combine_(next, scratch, {width});
      merged = scratch;
    });
    return merged;
  }

  // The longer of the two loops, over taps and over outputs, goes inside.
  void slide(const T* merged, T* y) const {
    if (axis_.kernel > axis_.output) {
      for (int64_t out = 0; out < axis_.output; ++out)
        if (const Interval taps = axis_.taps_inside(out); taps.size() > 0)
          combine_(merged + axis_.position(out, taps.begin) * depth_, y + out * depth_,
                   {depth_, taps.size(), axis_.dilation * depth_, 0});
      return;
    }
    for (int64_t tap = 0; tap < axis_.kernel; ++tap)
      if (const Interval outs = axis_.outputs_inside(tap); outs.size() > 0)
        combine_(merged + axis_.position(outs.begin, tap) * depth_, y + outs.begin * depth_,
                 {depth_, outs.size(), axis_.stride * depth_, depth_});
  }

  void divide(int64_t row, T* y) const {
    T rows = 1;
    for (int64_t i = window_.rank() - 2; i >= 0; --i) {
      const WindowAxis& axis = window_.axes[i];
      rows *= counted_taps(pooling_, axis, row % axis.output);
      row /= axis.output;
    }
    const T* counts = counts_.data<T>();
    for (int64_t out = 0; out < axis_.output; ++out, y += depth_) {
      if (depth_ == 1)
        *y /= rows * counts[out];
      else
        loops_.divide(y, rows * counts[out], y, depth_);
    }
  }

  Pooling pooling_;
  const Window& window_;
  const WindowAxis& axis_;
  int64_t depth_;
  StripLoops<T> loops_;
  decltype(StripLoops<T>::add) combine_;
  T neutral_;
  Tensor merged_;
  Tensor counts_;
};

// Improves a row of maxima by one row of the input, which starts at index `first`.
template <class T>
void find_row_maxima(const WindowAxis& axis, const T* x, int64_t first, T* y, int64_t* indices) {
  for (int64_t out = 0; out < axis.output; ++out) {
    const Interval taps = axis.taps_inside(out);
    T best = y[out];
    int64_t best_index = indices[out];
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const int64_t index = first + axis.position(out, tap);
      const bool wins = x[index] > best || best_index < 0 || std::isnan(best);
      best = wins ? x[index] : best;
      best_index = wins ? index : best_index;
    }
    y[out] = best;
    indices[out] = best_index;
  }
}

double pooled_row_cost(const Window& window, int64_t depth) {
  double cost = 2.0 * window.last().output * depth;
  for (const WindowAxis& axis : window.axes) cost *= axis.kernel;
  return cost;
}

// Short planar rows would not fill the vectors, so the planes are turned into depth and back.
bool pool_across_planes(Pooling pooling, const Window& window, const Tensor& x, Tensor& y) {
  constexpr int64_t kLongestShortRow = 40;
  constexpr int64_t kLeastPlanes = 16;
  const int64_t planes = y.size() / window.output_size();
  if (window.last().input > kLongestShortRow || planes < kLeastPlanes) return false;
  Tensor pooled(y.type(), {window.output_size(), planes});
  pool(pooling, window, planes, transposed(x.reshaped({planes, window.input_size()}), {1, 0}),
       pooled);
  transpose(pooled, {1, 0}, y);
  return true;
}

}  // namespace

void pool(Pooling pooling, const Window& window, int64_t depth, const Tensor& x, Tensor& y) {
  if (depth == 1 && pool_across_planes(pooling, window, x, y)) return;
  const int64_t width = window.last().output * depth;
  const int64_t rows = window.output_size() / window.last().output;
  const int64_t image_size = window.input_size() * depth;
  with_type<float, double, uint8_t, int8_t>(x.type(), [&]<class T>() {
    parallel_for(y.size() / width, pooled_row_cost(window, depth), [&](int64_t begin, int64_t end) {
      RowPool<T> pooler(pooling, window, depth);
      for (int64_t i = begin; i < end; ++i)
        pooler.make_row(x.data<T>() + i / rows * image_size, i % rows,
                        y.mutable_data<T>() + i * width);
    });
  });
}

void pool_max_with_indices(const Window& window, const Tensor& x, Tensor& y, Tensor& indices) {
  const WindowAxis& axis = window.last();
  const int64_t rows = window.output_size() / axis.output;
  const int64_t image_size = window.input_size();
  const double cost = pooled_row_cost(window, 1);
  with_float_type(x.type(), [&]<class T>() {
    parallel_for(y.size() / axis.output, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        T* maxima = y.mutable_data<T>() + i * axis.output;
        int64_t* places = indices.mutable_data<int64_t>() + i * axis.output;
        std::fill_n(maxima, axis.output, -std::numeric_limits<T>::infinity());
        std::fill_n(places, axis.output, -1);
        window.for_each_input_row(i % rows, [&](int64_t input_row, int64_t) {
          const int64_t first = i / rows * image_size + input_row * axis.input;
          find_row_maxima(axis, x.data<T>(), first, maxima, places);
        });
      }
    });
  });
}

}  // namespace troupe::core
