// Four rows of the input are interleaved, so that a word holds a column of one channel's window. A
// dot product then takes four taps at once.

#include <algorithm>
#include <span>
#include <vector>

#include "base/rounding.hpp"
#include "compute/kernels/integer_product.hpp"
#include "compute/kernels/quantized_convolution.hpp"
#include "compute/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/quantized_depthwise_convolution.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/byte_dots-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

using byte_dots::Words;
using byte_dots::WordTag;

constexpr int kPixelsAtOnce = 7;

// The last vector overlaps the one before it.
HWY_INLINE void interleave_rows(const uint8_t* const (&rows)[kRowsInWord], int64_t count,
                                int32_t* words) {
  const hn::ScalableTag<uint8_t> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto* const to = reinterpret_cast<uint8_t*>(words);
  for (int64_t i = 0; count < lanes && i < count * kRowsInWord; ++i)
    to[i] = rows[i % kRowsInWord][i / kRowsInWord];
  for (int64_t next = 0; count >= lanes && next < count; next += lanes) {
    const int64_t i = std::min(next, count - lanes);
    hn::StoreInterleaved4(hn::LoadU(d, rows[0] + i), hn::LoadU(d, rows[1] + i),
                          hn::LoadU(d, rows[2] + i), hn::LoadU(d, rows[3] + i), d,
                          to + i * kRowsInWord);
  }
}

// Works on some channels of a span of outputs at a time, whose words stay in the first-level cache.
template <class Dots>
class ByteDepthwise {
 public:
  ByteDepthwise(const QuantizedConvolution& convolution, const Tensor& filters)
      : convolution_(convolution),
        axis_(convolution.window.last()),
        filters_(filters.data<int32_t>()),
        has_zeros_(filters.dim(0) > 1),
        quads_(filters.dim(1)),
        padded_channels_(filters.dim(3)),
        block_(channel_block(convolution.channels)),
        span_(
            std::max<int64_t>(kWordsOfSpan / (kPixelsAtOnce * axis_.stride * block_ * quads_), 1) *
            kPixelsAtOnce),
        padding_(convolution.x_zero * 0x01010101U),
        words_(kInt32, {quads_, columns_for(span_) * block_ + kLanes}),
        sums_(kInt32, {span_, block_ + kLanes}),
        starts_(Tensor::zeros(kInt32, {padded_channels_})),
        empty_row_(columns_for(span_) * block_, convolution.x_zero),
        rows_(quads_ * kRowsInWord) {
    take_off_zero_point();
  }

  // The pixels are counted through all images.
  void convolve(Interval pixels) {
    const Window& window = convolution_.window;
    const int64_t channels = convolution_.channels;
    const int64_t rows_of_image = window.output_size() / axis_.output;
    window.for_each_output_row(pixels, [&](int64_t row, Interval part) {
      const uint8_t* image = convolution_.x + row / rows_of_image * window.input_size() * channels;
      std::ranges::fill(rows_, nullptr);
      window.for_each_input_row(row % rows_of_image, [&](int64_t input_row, int64_t kernel_row) {
        rows_[kernel_row] = image + input_row * axis_.input * channels;
      });
      for (int64_t out = part.begin; out < part.end; out += span_)
        for (int64_t first = 0; first < channels; first += block_)
          convolve_span(row, {out, std::min(out + span_, part.end)},
                        {first, std::min(first + block_, channels)});
    });
  }

 private:
  static constexpr int64_t kLanes = hn::MaxLanes(WordTag());
  static constexpr int64_t kWordsOfSpan = 3 << 10;

  // Blocks of nearly equal size, in whole cache lines.
  static int64_t channel_block(int64_t channels) {
    constexpr int64_t kLine = 64;
    constexpr int64_t kMost = 4 * kLine;
    const int64_t blocks = divide_up(channels, kMost);
    return std::min(channels, divide_up(channels, blocks * kLine) * kLine);
  }

  int64_t columns_for(int64_t outputs) const {
    return (outputs - 1) * axis_.stride + axis_.extent();
  }

  // The sums start from the bias, less what an image of nothing but padding would add.
  void take_off_zero_point() {
    const WordTag d;
    const int64_t taps = quads_ * axis_.kernel;
    int32_t* const starts = starts_.mutable_data<int32_t>();
    std::copy_n(convolution_.bias, convolution_.channels, starts);
    for (int64_t channel = 0; channel < padded_channels_; channel += kLanes) {
      Words start = hn::LoadU(d, starts + channel);
      for (int64_t tap = 0; tap < (has_zeros_ ? 2 : 1) * taps; ++tap) {
        const Words term = Dots::add(hn::Zero(d), hn::Set(d, padding_),
                                     hn::LoadU(d, filters_ + tap * padded_channels_ + channel));
        start = tap < taps ? hn::Sub(start, term) : hn::Add(start, term);
      }
      hn::StoreU(start, d, starts + channel);
    }
  }

  void convolve_span(int64_t row, Interval outputs, Interval channels) {
    const int64_t start = axis_.position(outputs.begin, 0);
    tap_offsets_.clear();
    for (int64_t quad = 0; quad < quads_; ++quad) {
      read_columns(quad, {start, start + columns_for(outputs.size())}, channels);
      for (int64_t tap = 0; tap < axis_.kernel; ++tap)
        tap_offsets_.push_back(quad * words_.dim(1) + tap * axis_.dilation * channels.size());
    }
    const auto sum =
        has_zeros_ ? &ByteDepthwise::sum_pixels<true> : &ByteDepthwise::sum_pixels<false>;
    const int64_t stride = round_up(channels.size(), kLanes);
    for (int64_t out = 0; out < outputs.size(); out += kPixelsAtOnce)
      (this->*sum)(words_.data<int32_t>() + out * axis_.stride * channels.size(), channels,
                   sums_.mutable_data<int32_t>() + out * stride, stride);
    requantize_sums({sums_.data<int32_t>(), stride}, outputs.size(), channels.size(),
                    convolution_.y.from(row * axis_.output + outputs.begin, channels.begin));
  }

  void read_columns(int64_t quad, Interval columns, Interval channels) {
    const int64_t width = channels.size();
    const Interval inside = Interval{0, axis_.input}.within(columns);
    const auto words_at = [&](int64_t column) {
      return words_.mutable_data<int32_t>() + quad * words_.dim(1) +
             (column - columns.begin) * width;
    };
    for (const Interval edge : {Interval{columns.begin, inside.begin}, {inside.end, columns.end}})
      in_vector_steps<int32_t>(edge.size() * width,
                               [to = words_at(edge.begin), word = padding_](auto d, int64_t i)
                                   HWY_ATTR { hn::StoreU(hn::Set(d, word), d, to + i); });
    const int64_t together = width == convolution_.channels ? inside.size() : 1;
    for (int64_t column = inside.begin; column < inside.end; column += together) {
      const uint8_t* from[kRowsInWord];
      TROUPE_UNROLLED(i, kRowsInWord) {
        const uint8_t* row = rows_[quad * kRowsInWord + i];
        from[i] = row != nullptr ? row + column * convolution_.channels + channels.begin
                                 : empty_row_.data();
      }
      interleave_rows(from, together * width, words_at(column));
    }
  }

  // Past the end of a span, or of the channels, it sums whatever the words hold.
  template <bool kHasZeros>
  HWY_NOINLINE void sum_pixels(const int32_t* words, Interval channels, int32_t* to,
                               int64_t to_stride) const {
    const WordTag d;
    const std::span<const int64_t> offsets = tap_offsets_;
    const int64_t pixel_step = axis_.stride * channels.size();
    const int64_t filter_step = padded_channels_;
    const int32_t* const filters = filters_;
    const int32_t* const starts = starts_.data<int32_t>();
    for (int64_t channel = channels.begin; channel < channels.end; channel += kLanes) {
      Words sums[kPixelsAtOnce];
      TROUPE_UNROLLED(i, kPixelsAtOnce) sums[i] = hn::LoadU(d, starts + channel);
      const int32_t* weights = filters + channel;
      for (const int64_t offset : offsets) {
        const Words weight = hn::LoadU(d, weights);
        TROUPE_UNROLLED(i, kPixelsAtOnce) {
          const Words x = hn::LoadU(d, words + offset + i * pixel_step);
          sums[i] = Dots::add(sums[i], x, weight);
          if constexpr (kHasZeros)
            sums[i] = hn::Sub(
                sums[i],
                Dots::add(hn::Zero(d), x, hn::LoadU(d, weights + offsets.size() * filter_step)));
        }
        weights += filter_step;
      }
      TROUPE_UNROLLED(i, kPixelsAtOnce) hn::StoreU(sums[i], d, to + i * to_stride);
      words += kLanes;
      to += kLanes;
    }
  }

  const QuantizedConvolution& convolution_;
  const WindowAxis& axis_;
  const int32_t* filters_;
  bool has_zeros_;
  int64_t quads_;  // of kernel rows
  int64_t padded_channels_;
  int64_t block_;  // of channels
  int64_t span_;
  int32_t padding_;  // a word of zero points
  Tensor words_;     // [quad, column and channel]
  Tensor sums_;
  Tensor starts_;
  std::vector<int64_t> tap_offsets_;  // among the words
  std::vector<uint8_t> empty_row_;
  std::vector<const uint8_t*> rows_;  // for each row of the kernel; null in the padding
};

void convolve_byte_pixels(const QuantizedConvolution& convolution, const Tensor& filters,
                          Interval pixels) {
  byte_dots::with_byte_dots([&]<class Dots>(Dots) HWY_ATTR {
    ByteDepthwise<Dots>(convolution, filters).convolve(pixels);
  });
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(convolve_byte_pixels);

Shape depthwise_word_shape(const Shape& filters, bool has_zeros) {
  constexpr int64_t kWidestVector = 16;
  const int64_t rows = filters.product(2, filters.rank() - 1);
  return {has_zeros ? 2 : 1, divide_up(rows, kRowsInWord), filters.back(),
          round_up(filters[0], kWidestVector)};
}

void pack_depthwise_words(const Tensor& filters, const int32_t* zeros, Tensor& words) {
  const uint8_t flip = filters.type() == kUint8 ? kTopBitOfByte : 0;
  const int64_t taps = filters.size() / filters.dim(0);
  const int64_t width = filters.dim(-1);
  uint8_t* const bytes = words.mutable_data<uint8_t>();
  std::fill_n(bytes, words.byte_size(), 0);
  for (int64_t i = 0; i < filters.size(); ++i) {
    const int64_t channel = i / taps;
    const int64_t row = i % taps / width;
    const int64_t word = (row / kRowsInWord * width + i % width) * words.dim(-1) + channel;
    const int64_t at = word * kRowsInWord + row % kRowsInWord;
    bytes[at] = filters.data<uint8_t>()[i] ^ flip;
    if (zeros != nullptr) bytes[words.byte_size() / 2 + at] = static_cast<uint8_t>(zeros[channel]);
  }
}

void convolve_bytes_depthwise(const QuantizedConvolution& convolution, const Tensor& filters) {
  const double cost = 0.125 * convolution.channels * convolution.window.kernel_size();
  parallel_for(convolution.pixels(), cost, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(convolve_byte_pixels)(convolution, filters, {begin, end});
  });
}

}  // namespace troupe::core
#endif
