// A convolution as a product whose left operand has a row, or patch, for each output pixel.

#include "compute/kernels/patch_convolution.hpp"

#include <algorithm>

#include "compute/kernels/gemm.hpp"
#include "compute/kernels/patch_reader.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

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

// Along a line, each patch begins a stride after the one before it, so they can overlap.
// Short lines are better multiplied together.
bool has_overlapping_patches(const PackedConvolution& convolution) {
  constexpr int64_t kShortestLine = 48;
  const Window& window = convolution.window;
  return window.rank() == 1 && window.last().dilation == 1 &&
         (convolution.images == 1 || window.last().output >= kShortestLine) &&
         window.last().stride <= window.last().kernel;
}

// `part` is of the line that has this number.
void convolve_line(const PackedConvolution& convolution, int64_t line, Interval part, float* out) {
  const WindowAxis& axis = convolution.window.last();
  const int64_t channels = convolution.channels;
  const int64_t tap_size = channels / convolution.groups;
  const Interval pixels = {line * axis.output + part.begin, line * axis.output + part.end};
  const Interval read = {axis.position(part.begin, 0), axis.position(part.end - 1, axis.kernel)};
  const Interval inside = Interval{0, axis.input}.within(read);
  const float* x = convolution.x + (line * axis.input + inside.begin) * channels;
  if (convolution.groups == 1 && inside.size() == read.size())
    return multiply_patches(convolution, 0, pixels, {x, axis.stride * tap_size}, out);
  Tensor padded(kFloat32, {read.size(), tap_size});
  float* const all = padded.mutable_data<float>();
  float* const copied = all + (inside.begin - read.begin) * tap_size;
  std::fill(all, copied, 0);
  std::fill(copied + inside.size() * tap_size, all + padded.size(), 0);
  for (int64_t group = 0; group < convolution.groups; ++group) {
    strip_loops<float>().copy(x + group * tap_size, copied,
                              {tap_size, inside.size(), channels, tap_size});
    multiply_patches(convolution, group, pixels, {all, axis.stride * tap_size}, out);
  }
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
      (convolution.window.is_pointwise() || has_overlapping_patches(convolution)) &&
      depth * convolution.filters > 2 * kBlockElements;
  const int64_t rows = wants_large_blocks
                           ? std::max(8 * kBlockElements / row_size, kMostRows)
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
  if (has_overlapping_patches(convolution)) {
    convolution.window.for_each_output_row(pixels, [&](int64_t line, Interval part) {
      convolve_line(convolution, line, part, out);
      out += part.size() * convolution.filters;
    });
    return;
  }
  const int64_t tap_size = convolution.channels / convolution.groups;
  Tensor patches(kFloat32, {pixels.size(), depth});
  for (int64_t group = 0; group < convolution.groups; ++group) {
    const PatchReader<float> reader(
        convolution.window, {convolution.x + group * tap_size, convolution.channels, tap_size},
        depth);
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
