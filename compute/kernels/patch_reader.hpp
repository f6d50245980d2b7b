#pragma once

#include <algorithm>

#include "compute/kernels/strips.hpp"
#include "compute/kernels/window.hpp"

namespace troupe::core {

// Copies what the windows of one group read from channels-last images, tap by tap.
template <class T>
class PatchReader {
 public:
  struct Source {
    const T* x;  // the group's first channel
    int64_t pixel_size;
    int64_t tap_size;
    T padding = 0;
  };

  // `patch_stride` is at least the size of a patch.
  PatchReader(const Window& window, Source source, int64_t patch_stride)
      : window_(window), axis_(window.last()), source_(source), patch_stride_(patch_stride) {}

  // The pixels are counted through all images.
  void read(Interval pixels, T* patches) const {
    const int64_t rows = window_.output_size() / axis_.output;
    const int64_t image_size = window_.input_size() * source_.pixel_size;
    window_.for_each_output_row(pixels, [&](int64_t row, Interval part) {
      read_row(source_.x + row / rows * image_size, row % rows, part, patches);
      patches += part.size() * patch_stride_;
    });
  }

 private:
  void read_row(const T* image, int64_t row, Interval part, T* patches) const {
    const int64_t run = axis_.kernel * source_.tap_size;  // what one row of the input gives
    int64_t taps_inside = 0;
    window_.for_each_input_row(row, [&](int64_t, int64_t) { taps_inside += axis_.kernel; });
    if (taps_inside < window_.kernel_size())
      std::fill_n(patches, part.size() * patch_stride_, source_.padding);
    const Interval whole = axis_.interior().within(part);
    window_.for_each_input_row(row, [&](int64_t input_row, int64_t kernel_row) {
      const T* from = image + input_row * axis_.input * source_.pixel_size;
      const auto run_of = [&](int64_t out) {
        return patches + (out - part.begin) * patch_stride_ + kernel_row * run;
      };
      copy_taps(from, whole, {0, axis_.kernel}, run_of(whole.begin));
      for (const Interval edge : {Interval{part.begin, whole.begin}, {whole.end, part.end}}) {
        for (int64_t out = edge.begin; out < edge.end; ++out) {
          std::fill_n(run_of(out), run, source_.padding);
          copy_taps(from, {out, out + 1}, axis_.taps_inside(out), run_of(out));
        }
      }
    });
  }

  void copy_taps(const T* row, Interval outputs, Interval taps, T* to) const {
    if (outputs.size() == 0) return;
    const int64_t pixel_size = source_.pixel_size;
    const int64_t tap_size = source_.tap_size;
    const int64_t together = axis_.dilation * pixel_size == tap_size ? taps.size() : 1;
    for (int64_t tap = taps.begin; tap < taps.end; tap += together)
      copy_(row + axis_.position(outputs.begin, tap) * pixel_size, to + tap * tap_size,
            {together * tap_size, outputs.size(), axis_.stride * pixel_size, patch_stride_});
  }

  const Window& window_;
  const WindowAxis& axis_;
  Source source_;
  int64_t patch_stride_;
  decltype(StripLoops<T>::copy) copy_ = strip_loops<T>().copy;
};

}  // namespace troupe::core
