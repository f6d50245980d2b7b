// A convolution as a product whose left operand has a row, or patch, for each output pixel.

#include "compute/kernels/patch_convolution.hpp"

#include <algorithm>

#include "compute/kernels/gemm.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/strips.hpp"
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
    Interval whole = axis_.interior();
    whole.begin = std::clamp(whole.begin, part.begin, part.end);
    whole.end = std::clamp(whole.end, whole.begin, part.end);
    window_.for_each_input_row(row, [&](int64_t input_row, int64_t kernel_row) {
      const float* from = image + input_row * axis_.input * pixel_size_;
      const auto run_of = [&](int64_t out) {
        return patches + (out - part.begin) * patch_size_ + kernel_row * run;
      };
      copy_taps(from, whole, {0, axis_.kernel}, run_of(whole.begin));
      for (const Interval edge : {Interval{part.begin, whole.begin}, {whole.end, part.end}}) {
        for (int64_t out = edge.begin; out < edge.end; ++out) {
          std::fill_n(run_of(out), run, 0);
          copy_taps(from, {out, out + 1}, axis_.taps_inside(out), run_of(out));
        }
      }
    });
  }

  void copy_taps(const float* row, Interval outputs, Interval taps, float* to) const {
    if (outputs.size() == 0) return;
    const int64_t together = axis_.dilation * pixel_size_ == tap_size_ ? taps.size() : 1;
    for (int64_t tap = taps.begin; tap < taps.end; tap += together)
      copy_(row + axis_.position(outputs.begin, tap) * pixel_size_, to + tap * tap_size_,
            {together * tap_size_, outputs.size(), axis_.stride * pixel_size_, patch_size_});
  }

  const Window& window_;
  const WindowAxis& axis_;
  int64_t pixel_size_;
  int64_t tap_size_;
  int64_t patch_size_;
  const float* x_;
  decltype(StripLoops<float>::copy) copy_ = strip_loops<float>().copy;
};

int64_t patch_size(const PackedConvolution& convolution) {
  return convolution.channels / convolution.groups * convolution.window.kernel_size();
}

void multiply_patches(const PackedConvolution& convolution, int64_t group, Interval pixels,
                      MatrixView<float> patches, float* out) {
  const int64_t depth = patch_size(convolution);
  const int64_t columns = convolution.filters / convolution.groups;
  Epilogue epilogue = {.scaling = convolution.scaling.from(group * columns),
                       .activation = convolution.activation};
  if (convolution.bias != nullptr) epilogue.column_bias = convolution.bias + group * columns;
  if (convolution.residual != nullptr)
    epilogue.residual = convolution.residual + pixels.begin * convolution.filters + group * columns;
  multiply({.rows = pixels.size(),
            .depth = depth,
            .columns = columns,
            .left = patches,
            .packed_right = convolution.packed + group * packed_size(depth, columns),
            .out = out + group * columns,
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
    pack_patch_filters(filters, groups, packed.mutable_data<float>());
  }

  void run(const PackedConvolution& convolution) const override {
    convolve_patches(convolution, {0, convolution.pixels()});
  }
};

}  // namespace

void pack_patch_filters(const Tensor& filters, int64_t groups, float* packed) {
  const int64_t columns = filters.dim(0) / groups;
  const int64_t depth = filters.size() / filters.dim(0);
  const Tensor by_taps = transposed(
      filters.reshaped({filters.dim(0), filters.dim(1), depth / filters.dim(1)}), {0, 2, 1});
  for (int64_t group = 0; group < groups; ++group)
    pack_matrix({by_taps.data<float>() + group * columns * depth, 1, depth}, depth, columns,
                packed + group * packed_size(depth, columns));
}

void convolve_patches(const PackedConvolution& convolution, Interval pixels) {
  for_each_patch_block(convolution, pixels, [&](Interval block) {
    convolve_patch_block(convolution, block, convolution.y + block.begin * convolution.filters);
  });
}

void for_each_patch_block(const PackedConvolution& convolution, Interval pixels,
                          FunctionRef<void(Interval)> body) {
  // A block stays in the cache, but has enough rows to pay for fetching the filters again.
  constexpr int64_t kBlockElements = 64 << 10;
  constexpr int64_t kLeastRows = 64;
  constexpr int64_t kMostRows = 192;
  const int64_t depth = patch_size(convolution);
  const int64_t row_size = depth + convolution.filters;
  // Where nothing is copied, the product's own blocks serve large filters better.
  const bool wants_large_blocks =
      convolution.window.is_pointwise() && depth * convolution.filters > 2 * kBlockElements;
  const int64_t rows = wants_large_blocks
                           ? std::max(8 * kBlockElements / row_size, kLeastRows)
                           : std::clamp(kBlockElements / row_size, kLeastRows, kMostRows);
  for_each_block(pixels.size(), rows, 0.25 * depth * convolution.filters, [&](Interval block) {
    body({pixels.begin + block.begin, pixels.begin + block.end});
  });
}

void convolve_patch_block(const PackedConvolution& convolution, Interval pixels, float* out) {
  const int64_t depth = patch_size(convolution);
  if (convolution.window.is_pointwise()) {
    const MatrixView<float> x = {convolution.x, convolution.channels};
    for (int64_t group = 0; group < convolution.groups; ++group)
      multiply_patches(convolution, group, pixels, x.from(pixels.begin, group * depth), out);
    return;
  }
  Tensor patches(kFloat32, {pixels.size(), depth});
  for (int64_t group = 0; group < convolution.groups; ++group) {
    const PatchReader reader(convolution, group);
    const double cost = kCostOfByte * sizeof(float) * depth;
    parallel_for(pixels.size(), cost, [&](int64_t begin, int64_t end) {
      reader.read({pixels.begin + begin, pixels.begin + end},
                  patches.mutable_data<float>() + begin * depth);
    });
    multiply_patches(convolution, group, pixels, {patches.data<float>(), depth}, out);
  }
}

const ConvolutionMethod& patch_method() {
  static const PatchMethod method;
  return method;
}

}  // namespace troupe::core
