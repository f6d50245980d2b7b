// A quantised convolution as a product whose left operand has a patch for each output pixel.

#include "compute/kernels/quantized_convolution.hpp"

#include <algorithm>

#include "compute/kernels/integer_product.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/patch_reader.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class BytePatches {
 public:
  BytePatches(const QuantizedConvolution& convolution, const uint8_t* panels,
              const int32_t* filter_zeros)
      : convolution_(convolution),
        panels_(panels),
        filter_zeros_(filter_zeros),
        tap_size_(convolution.channels / convolution.groups),
        depth_(tap_size_ * convolution.window.kernel_size()),
        columns_(convolution.filters / convolution.groups) {}

  void run() const {
    // A block stays in the cache, but has enough rows to pay for fetching the filters again.
    constexpr int64_t kBlockBytes = 256 << 10;
    constexpr int64_t kLeastRows = 64;
    constexpr int64_t kMostRows = 192;
    const int64_t rows = std::clamp(kBlockBytes / depth_, kLeastRows, kMostRows);
    for_each_block(convolution_.pixels(), rows,
                   byte_product_effort(1, depth_, convolution_.filters),
                   [&](Interval pixels) { convolve_block(pixels); });
  }

 private:
  void convolve_block(Interval pixels) const {
    // The product reads whole words.
    const bool reads_in_place = convolution_.window.is_pointwise() && depth_ % 4 == 0;
    const int64_t stride = reads_in_place ? convolution_.channels : (depth_ + 3) / 4 * 4;
    Tensor patches = reads_in_place ? Tensor() : Tensor(kUint8, {pixels.size(), stride});
    Tensor sums = filter_zeros_ == nullptr ? Tensor() : Tensor(kInt32, {pixels.size()});
    for (int64_t group = 0; group < convolution_.groups; ++group) {
      BytePanelProduct product = {.rows = pixels.size(),
                                  .depth = depth_,
                                  .left_stride = stride,
                                  .left_zeros = {&convolution_.x_zero}};
      if (patches) read_patches(group, pixels, patches);
      product.left = patches ? patches.data<uint8_t>()
                             : convolution_.x + pixels.begin * stride + group * tap_size_;
      if (sums) {
        for (int64_t row = 0; row < product.rows; ++row)
          sums.mutable_data<int32_t>()[row] = sum_of_bytes(product.left + row * stride, depth_);
        product.left_sums = sums.data<int32_t>();
      }
      multiply_group(product, group, pixels.begin);
    }
  }

  void read_patches(int64_t group, Interval pixels, Tensor& patches) const {
    const int64_t stride = patches.dim(1);
    const PatchReader<uint8_t> reader(convolution_.window,
                                      {.x = convolution_.x + group * tap_size_,
                                       .pixel_size = convolution_.channels,
                                       .tap_size = tap_size_,
                                       .padding = static_cast<uint8_t>(convolution_.x_zero)},
                                      stride);
    reader.read(pixels, patches.mutable_data<uint8_t>());
  }

  void multiply_group(const BytePanelProduct& rows, int64_t group, int64_t first_pixel) const {
    const int64_t panels = byte_panel_count(columns_);
    const int64_t panel_bytes = byte_panel_lines(depth_) * kBytesInLine;
    const double cost = byte_product_effort(rows.rows, depth_, kBytePanelWidth);
    parallel_for(panels, cost, [&](int64_t begin, int64_t end) {
      BytePanelProduct product = rows;
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t filter = group * columns_ + panel * kBytePanelWidth;
        product.columns = std::min(kBytePanelWidth, columns_ - panel * kBytePanelWidth);
        product.panel = panels_ + (group * panels + panel) * panel_bytes;
        product.next_panel = panel + 1 < panels ? product.panel + panel_bytes : nullptr;
        product.right_zeros = filter_zeros_ != nullptr ? filter_zeros_ + filter : nullptr;
        product.bias = convolution_.bias + filter;
        multiply_bytes(product, convolution_.y.from(first_pixel, filter));
      }
    });
  }

  const QuantizedConvolution& convolution_;
  const uint8_t* panels_;
  const int32_t* filter_zeros_;
  int64_t tap_size_;
  int64_t depth_;
  int64_t columns_;  // of a group
};

}  // namespace

void convolve_byte_patches(const QuantizedConvolution& convolution, const uint8_t* panels,
                           const int32_t* filter_zeros) {
  BytePatches(convolution, panels, filter_zeros).run();
}

}  // namespace troupe::core
