// A convolution as a product whose left operand has a row, or patch, for each output pixel.

#include <algorithm>

#include "compute/kernels/gemm.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Copies what the windows of one group read, tap by tap.
class PatchReader {
 public:
  PatchReader(const PackedConvolution& convolution, int64_t group)
      : window_(convolution.window),
        axis_(window_.last()),
        pixel_size_(convolution.channels),
        tap_size_(convolution.channels / convolution.groups),
        patch_size_(tap_size_ * window_.kernel_size()),
        x_(convolution.x + group * tap_size_) {}

  // The pixels are counted through all images.
  void read(Interval pixels, float* patches) const {
    const int64_t rows = window_.output_size() / axis_.output;
    window_.for_each_output_row(pixels, [&](int64_t row, Interval part) {
      read_row(x_ + row / rows * window_.input_size() * pixel_size_, row % rows, part, patches);
      patches += part.size() * patch_size_;
    });
  }

 private:
  void read_row(const float* image, int64_t row, Interval part, float* patches) const {
    const int64_t run = axis_.kernel * tap_size_;  // what one row of the input gives to a patch
    int64_t inside = 0;
    window_.for_each_input_row(row, [&](int64_t, int64_t) { inside += run; });
    if (inside < patch_size_) std::fill_n(patches, part.size() * patch_size_, 0);
    const Interval interior = axis_.interior();
    window_.for_each_input_row(row, [&](int64_t input_row, int64_t kernel_row) {
      const float* from = image + input_row * axis_.input * pixel_size_;
      float* to = patches + kernel_row * run;
      for (int64_t out = part.begin; out < part.end; ++out, to += patch_size_) {
        Interval taps = {0, axis_.kernel};
        if (out < interior.begin || out >= interior.end) {
          taps = axis_.taps_inside(out);
          std::fill_n(to, run, 0);
          if (taps.size() == 0) continue;
        }
        copy_taps(from + axis_.position(out, taps.begin) * pixel_size_, taps.size(),
                  to + taps.begin * tap_size_);
      }
    });
  }

  void copy_taps(const float* from, int64_t count, float* to) const {
    const int64_t step = axis_.dilation * pixel_size_;
    if (step == tap_size_) {
      std::copy_n(from, count * tap_size_, to);
      return;
    }
    for (int64_t tap = 0; tap < count; ++tap)
      std::copy_n(from + tap * step, tap_size_, to + tap * tap_size_);
  }

  const Window& window_;
  const WindowAxis& axis_;
  int64_t pixel_size_;
  int64_t tap_size_;
  int64_t patch_size_;
  const float* x_;
};

void multiply_patches(const PackedConvolution& convolution, int64_t group, Interval pixels,
                      int64_t depth, MatrixView<float> patches) {
  const int64_t columns = convolution.filters / convolution.groups;
  const int64_t first = pixels.begin * convolution.filters + group * columns;
  Epilogue epilogue = {.activation = convolution.activation};
  if (convolution.bias != nullptr) epilogue.column_bias = convolution.bias + group * columns;
  if (convolution.residual != nullptr) epilogue.residual = convolution.residual + first;
  multiply({.rows = pixels.size(),
            .depth = depth,
            .columns = columns,
            .left = patches,
            .packed_right = convolution.packed + group * packed_size(depth, columns),
            .out = convolution.y + first,
            .out_stride = convolution.filters,
            .epilogue = epilogue});
}

class PatchMethod final : public ConvolutionMethod {
 public:
  Shape packed_shape(const Shape& filters, int64_t groups) const override {
    return {groups, panel_count(filters[0] / groups), filters.product(1, filters.rank()),
            kPanelWidth};
  }

  void pack(const Tensor& filters, int64_t groups, Tensor& packed) const override {
    const int64_t columns = filters.dim(0) / groups;
    const int64_t depth = filters.size() / filters.dim(0);
    const Tensor by_taps = transposed(
        filters.reshaped({filters.dim(0), filters.dim(1), depth / filters.dim(1)}), {0, 2, 1});
    for (int64_t group = 0; group < groups; ++group)
      pack_matrix({by_taps.data<float>() + group * columns * depth, 1, depth}, depth, columns,
                  packed.mutable_data<float>() + group * packed_size(depth, columns));
  }

  void run(const PackedConvolution& convolution) const override {
    // A block of patches stays in the cache, but has enough rows to pay for fetching the filters.
    constexpr int64_t kBlockElements = 64 << 10;
    constexpr int64_t kLeastRows = 64;
    constexpr int64_t kMostRows = 192;
    const int64_t groups = convolution.groups;
    const int64_t depth = convolution.channels / groups * convolution.window.kernel_size();
    if (convolution.window.is_pointwise()) {
      for (int64_t group = 0; group < groups; ++group)
        multiply_patches(convolution, group, {0, convolution.pixels()}, depth,
                         {convolution.x + group * depth, convolution.channels});
      return;
    }
    const auto run_block = [&](Interval pixels) {
      Tensor patches(kFloat32, {pixels.size(), depth});
      for (int64_t group = 0; group < groups; ++group) {
        const PatchReader reader(convolution, group);
        parallel_for(pixels.size(), kCostOfByte * sizeof(float) * depth,
                     [&](int64_t begin, int64_t end) {
                       reader.read({pixels.begin + begin, pixels.begin + end},
                                   patches.mutable_data<float>() + begin * depth);
                     });
        multiply_patches(convolution, group, pixels, depth, {patches.data<float>(), depth});
      }
    };
    for_each_block(convolution.pixels(), std::clamp(kBlockElements / depth, kLeastRows, kMostRows),
                   0.25 * depth * convolution.filters, run_block);
  }
};

}  // namespace

const ConvolutionMethod& patch_method() {
  static const PatchMethod method;
  return method;
}

}  // namespace troupe::core
