// Each channel has a filter of its own, so a vector holds neighbouring channels of one pixel. A
// filter reads that channel, or each member of its small group. Include this after
// hwy/foreach_target.h.

#if defined(TROUPE_DEPTHWISE_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_DEPTHWISE_LOOPS_INL
#undef TROUPE_DEPTHWISE_LOOPS_INL
#else
#define TROUPE_DEPTHWISE_LOOPS_INL
#endif

#include <algorithm>
#include <span>
#include <vector>

#include "base/rounding.hpp"
#include "compute/kernels/vector_steps-inl.hpp"
#include "compute/kernels/window.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

inline constexpr int kDepthwisePixels = 7;
inline constexpr int64_t kMostSlidingDilation = 4;

// Otherwise GCC works out every offset before the loop, and keeps them in vector registers.
template <class T>
HWY_INLINE void hide_from_compiler(T& value) {
  asm volatile("" : "+r"(value));
}

// Arithmetic has kWidestSlide, group_size(), may_store_twice(), and:
//   start(d, channel), the sums' first value
//   reader(d, channel, member), which gives a function from an address to a vector of inputs
//   store(d, sum, channel, at), and finish(first, pixels) once a span has been stored
template <class Arithmetic>
class DepthwiseLoops {
 public:
  DepthwiseLoops(const Arithmetic& arithmetic, const Window& window, int64_t channels)
      : arithmetic_(arithmetic),
        window_(window),
        axis_(window.last()),
        channels_(channels),
        is_large_(window.input_size() * channels > kLargestCachedImage) {}

  // The pixels are counted through all images. The weights are [kernel row, member, tap, channel].
  void convolve(const float* x, const float* weights, Interval pixels) const {
    const int64_t rows_of_image = window_.output_size() / axis_.output;
    const int64_t members = arithmetic_.group_size();
    std::vector<Row> rows;
    window_.for_each_output_row(pixels, [&](int64_t row, Interval part) {
      const float* image = x + row / rows_of_image * window_.input_size() * channels_;
      rows.clear();
      window_.for_each_input_row(row % rows_of_image, [&](int64_t input_row, int64_t kernel_row) {
        for (int64_t member = 0; member < members; ++member)
          rows.push_back({image + input_row * axis_.input * channels_,
                          weights + (kernel_row * members + member) * axis_.kernel * channels_,
                          member});
      });
      convolve_row(rows, row, part);
    });
  }

 private:
  // A row of the input, and the row of the kernel that meets one member of each group in it.
  struct Row {
    const float* x;
    const float* weights;
    int64_t member;
  };

  // Some neighbouring outputs of one row.
  struct Span {
    std::span<const Row> rows;
    Interval outputs;
    int64_t first;  // where they begin in y
  };

  // In floats. Prefetching what is in the cache only takes bandwidth.
  static constexpr int64_t kLargestCachedImage = 192 << 10;

  using Loop = void (DepthwiseLoops::*)(const Span&, int64_t) const;
  using Tag = hn::ScalableTag<float>;

  // Null if no sliding loop fits.
  Loop sliding_loop() const {
    const bool is_strided = axis_.stride > 1;
    if (channels_ < static_cast<int64_t>(hn::Lanes(Tag())) || !arithmetic_.may_store_twice() ||
        axis_.dilation > (is_strided ? 1 : kMostSlidingDilation) || axis_.stride > 2)
      return nullptr;
    if (axis_.kernel == 3)
      return is_strided ? &DepthwiseLoops::slide<3, 2> : &DepthwiseLoops::slide<3, 1>;
    if constexpr (Arithmetic::kWidestSlide >= 5)
      if (axis_.kernel == 5)
        return is_strided ? &DepthwiseLoops::slide<5, 2> : &DepthwiseLoops::slide<5, 1>;
    if constexpr (Arithmetic::kWidestSlide >= 7)
      if (axis_.kernel == 7 && !is_strided) return &DepthwiseLoops::slide<7, 1>;
    return nullptr;
  }

  void convolve_row(std::span<const Row> rows, int64_t row, Interval part) const {
    const Loop loop = sliding_loop();
    const int64_t length = loop != nullptr ? kDepthwisePixels * axis_.dilation : kDepthwisePixels;
    for (int64_t out = part.begin; out < part.end; out += length) {
      const Span span = {.rows = rows,
                         .outputs = {out, std::min(out + length, part.end)},
                         .first = (row * axis_.output + out) * channels_};
      if (loop == nullptr) sum_span(span);
      for (int64_t phase = 0;
           loop != nullptr && phase < std::min(axis_.dilation, span.outputs.size()); ++phase)
        (this->*loop)(span, phase);
      arithmetic_.finish(span.first, span.outputs.size());
    }
  }

  // For the usual kernels, and the outputs from `phase` on that are a dilation apart. Each input is
  // loaded once for all those that it reaches. The last vector of channels overlaps the one before.
  template <int kTaps, int kStride>
  void slide(const Span& span, int64_t phase) const {
    constexpr int kColumns = (kDepthwisePixels - 1) * kStride + kTaps;
    const Tag d;
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    const Arithmetic arithmetic = arithmetic_;
    const int64_t channels = channels_;
    const int64_t dilation = axis_.dilation;
    const int64_t step = dilation * channels;
    const int64_t start = axis_.position(span.outputs.begin + phase, 0);
    const int64_t outputs = span.outputs.size() - phase;
    const int64_t count = dilation == 1 ? outputs : divide_up(outputs, dilation);
    const int64_t first = span.first;
    const bool prefetches = is_large_;
    const auto is_inside = [&](int column) {
      return static_cast<uint64_t>(start + column * dilation) < static_cast<uint64_t>(axis_.input);
    };
    uint32_t inside = UINT32_MAX;  // a bit for each column
    for (int column = 0; column < kColumns && !is_inside(column); ++column)
      inside &= ~(1U << column);
    for (int column = kColumns - 1; column >= 0 && !is_inside(column); --column)
      inside &= ~(1U << column);

    for (int64_t next = 0; next < channels; next += lanes) {
      const int64_t channel = std::min(next, channels - lanes);
      hn::Vec<Tag> sums[kDepthwisePixels];
      const auto initial = arithmetic.start(d, channel);
      TROUPE_UNROLLED(i, kDepthwisePixels) sums[i] = initial;
      for (const Row& row : span.rows) {
        const auto read = arithmetic.reader(d, channel, row.member);
        hn::Vec<Tag> weights[kTaps];
        TROUPE_UNROLLED(tap, kTaps)
        weights[tap] = hn::LoadU(d, row.weights + tap * channels + channel);
        const float* from = row.x + (start * channels + channel - step);
        hide_from_compiler(inside);
        TROUPE_UNROLLED(column, kColumns) {
          hide_from_compiler(from += step);
          if (HWY_UNLIKELY((inside >> column & 1) == 0)) continue;
          const auto x = read(from);
          TROUPE_UNROLLED(i, kDepthwisePixels) {
            const int tap = column - i * kStride;
            if (tap >= 0 && tap < kTaps) sums[i] = hn::MulAdd(x, weights[tap], sums[i]);
          }
        }
      }
      if (prefetches) prefetch_next<kStride>(span, start + kColumns, next);
      int64_t offset = first + phase * channels + channel;
      TROUPE_UNROLLED(i, kDepthwisePixels) {
        if (i < count) arithmetic.store(d, sums[i], channel, offset);
        hide_from_compiler(offset += step);
      }
    }
  }

  // The next span reads the lowest rows for the first time, in an order that hardware cannot
  // follow.
  template <int kStride>
  HWY_INLINE void prefetch_next(const Span& span, int64_t column, int64_t channel) const {
    constexpr int kSecondLevel = 2;
    constexpr int kLines = kDepthwisePixels * kStride;
    constexpr int64_t kLanes = hn::MaxLanes(Tag());
    for (const Row& row : span.rows.last(std::min<size_t>(kStride, span.rows.size()))) {
      TROUPE_UNROLLED(line, kLines)
      __builtin_prefetch(row.x + (column * channels_ + channel * kLines + line * kLanes), 0,
                         kSecondLevel);
    }
  }

  // For any kernel: outputs that use the same taps share their loads of weights.
  template <int kPixels>
  void sum(const Span& span, int64_t out) const {
    const Arithmetic arithmetic = arithmetic_;
    const Interval taps = axis_.taps_inside(out);
    const int64_t channels = channels_;
    const int64_t offset = span.first + (out - span.outputs.begin) * channels;
    const int64_t start = axis_.position(out, taps.begin) * channels;
    const int64_t tap_step = axis_.dilation * channels;
    const int64_t pixel_step = axis_.stride * channels;
    in_vector_steps<float>(channels, [&](auto d, int64_t channel) HWY_ATTR {
      hn::Vec<decltype(d)> sums[kPixels];
      const auto initial = arithmetic.start(d, channel);
      TROUPE_UNROLLED(i, kPixels) sums[i] = initial;
      for (const Row& row : span.rows) {
        const auto read = arithmetic.reader(d, channel, row.member);
        int64_t at = start + channel;
        for (int64_t tap = taps.begin; tap < taps.end; ++tap, at += tap_step) {
          const auto weight = hn::LoadU(d, row.weights + tap * channels + channel);
          TROUPE_UNROLLED(i, kPixels) {
            sums[i] = hn::MulAdd(read(row.x + at + i * pixel_step), weight, sums[i]);
          }
        }
      }
      TROUPE_UNROLLED(i, kPixels)
      arithmetic.store(d, sums[i], channel, offset + i * channels + channel);
    });
  }

  void sum_span(const Span& span) const {
    const Interval interior = axis_.interior();
    if (span.outputs.size() == kDepthwisePixels && span.outputs.begin >= interior.begin &&
        span.outputs.end <= interior.end)
      return sum<kDepthwisePixels>(span, span.outputs.begin);
    for (int64_t out = span.outputs.begin; out < span.outputs.end; ++out) sum<1>(span, out);
  }

  Arithmetic arithmetic_;
  const Window& window_;
  const WindowAxis& axis_;
  int64_t channels_;
  bool is_large_;
};

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
