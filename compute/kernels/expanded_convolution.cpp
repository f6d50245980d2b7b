#include "compute/kernels/expanded_convolution.hpp"

#include <algorithm>

#include "compute/kernels/patch_convolution.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class ExpandedBands {
 public:
  ExpandedBands(const PackedConvolution& expansion, const PackedConvolution& depthwise)
      : expansion_(expansion),
        depthwise_(depthwise),
        down_(depthwise.window.axes[0]),
        across_(depthwise.window.axes[1]),
        row_size_(across_.input * depthwise.channels) {
    const int64_t rows = kExpandedBandBytes / std::max<int64_t>(row_size_ * sizeof(float), 1);
    outputs_of_band_ = std::max<int64_t>((rows - down_.extent()) / down_.stride + 1, 1);
    band_ = Tensor(kFloat32, {std::min(std::max(rows, down_.extent()), down_.input), row_size_});
  }

  void convolve(int64_t image, Interval outputs) {
    held_ = {0, 0};
    for (int64_t first = outputs.begin; first < outputs.end; first += outputs_of_band_) {
      const Interval some = {first, std::min(first + outputs_of_band_, outputs.end)};
      const Interval read = {down_.position(first, 0),
                             down_.position(some.end - 1, 0) + down_.extent()};
      expand(image, read.within({0, down_.input}));

      PackedConvolution part = depthwise_;
      part.images = 1;
      part.window.axes[0].input = held_.size();
      part.window.axes[0].output = some.size();
      part.window.axes[0].pad_begin = held_.begin - read.begin;
      part.x = band_.data<float>();
      part.y += (image * down_.output + first) * across_.output * depthwise_.filters;
      depthwise_method().run(part);
    }
  }

 private:
  // Rows that the last band had too are kept.
  void expand(int64_t image, Interval rows) {
    float* const band = band_.mutable_data<float>();
    const int64_t kept = std::max<int64_t>(held_.end - rows.begin, 0);
    if (kept > 0 && rows.begin > held_.begin)
      std::copy_n(band + (rows.begin - held_.begin) * row_size_, kept * row_size_, band);
    const int64_t start = (image * down_.input + rows.begin) * across_.input;
    const Interval pixels = {start + kept * across_.input, start + rows.size() * across_.input};
    if (pixels.size() > 0)
      for_each_patch_block(expansion_, pixels, [&](Interval block) {
        convolve_patch_block(expansion_, block, band + (block.begin - start) * expansion_.filters);
      });
    held_ = rows;
  }

  const PackedConvolution& expansion_;
  const PackedConvolution& depthwise_;
  const WindowAxis& down_;
  const WindowAxis& across_;
  int64_t row_size_;
  int64_t outputs_of_band_;
  Tensor band_;
  Interval held_ = {0, 0};  // the rows of the wide image that the band has
};

}  // namespace

void convolve_expanded(const PackedConvolution& expansion, const PackedConvolution& depthwise) {
  // One share for each thread, since each begins by expanding rows that its neighbour has too.
  const Window images = {{depthwise.window.axes[0]}};
  const int64_t rows = depthwise.images * images.output_size();
  const int64_t shares = std::min<int64_t>(available_threads(), rows);
  parallel_for(shares, kLeastParallelCost, [&](int64_t begin, int64_t end) {
    run_serially([&] {
      ExpandedBands bands(expansion, depthwise);
      images.for_each_output_row(
          {rows * begin / shares, rows * end / shares},
          [&](int64_t image, Interval part) { bands.convolve(image, part); });
    });
  });
}

}  // namespace troupe::core
