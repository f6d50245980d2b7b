// ConvInteger and QLinearConv.

#include <algorithm>
#include <functional>

#include "compute/kernels/broadcast.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/convolution.hpp"
#include "compute/kernels/unfolding.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/quantized/affine.hpp"
#include "compute/ops/quantized/byte_operands.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// One value, or one for each filter, in a shape that broadcasts along the first of `rank` axes.
Tensor by_filter(const Tensor& parameter, int64_t rank) {
  if (!parameter) return {};
  Shape shape = {parameter.size()};
  while (shape.rank() < rank) shape.push_back(1);
  return parameter.reshaped(shape);
}

struct ByteConvolution {
  Window window;
  int64_t groups;
  Tensor x;
  Tensor x_zero;
  Tensor filters;
  Tensor filter_zeros;

  // A group with one filter would use one row of a product, and pack a panel for it.
  bool is_better_in_floats() const {
    constexpr int64_t kMostExactTerms = (1 << 24) / (255 * 255);
    return filters.dim(0) == groups && filters.size() / groups <= kMostExactTerms;
  }

  void run_in_floats(Tensor& sums) const {
    Tensor reals(kFloat32, sums.shape());
    convolve(window, groups, minus_zero_point(x, by_filter(x_zero, 1)),
             minus_zero_point(filters, by_filter(filter_zeros, filters.rank())), {}, reals);
    convert(reals, sums);
  }

  void run_as_products(Tensor& sums) const {
    const int64_t depth = filters.shape().product(1, filters.rank());
    const int64_t rows = filters.dim(0) / groups;
    const int64_t outputs = window.output_size();
    const int64_t panels = byte_panel_count(outputs);
    const ByteRows left(filters.reshaped({filters.dim(0), depth}), by_filter(filter_zeros, 2));
    const uint8_t flip = right_flip(x.type());
    const Tensor right_zeros = flipped_zeros(x_zero, x.type(), flip, {kBytePanelWidth});
    // Unfolding pads with 0, so the zero point is xored out before it, and in again by packing.
    const uint8_t padding = x_zero ? *x_zero.data<uint8_t>() : 0;
    Tensor masked(kUint8, x.shape());
    map_broadcast<uint8_t>(masked, x, Tensor::scalar(padding), std::bit_xor<uint8_t>());

    const double cost_each = 1.0 * (rows + 4) * depth * kBytePanelWidth;
    parallel_for(x.dim(0) * groups * panels, cost_each, [&](int64_t begin, int64_t end) {
      Tensor patches(kUint8, {depth, kBytePanelWidth});
      Tensor panel(kUint8, {byte_panel_lines(depth), kBytesInLine});
      for (int64_t task = begin; task < end; ++task) {
        const int64_t group = task / panels;  // counted through the batch
        const int64_t first = task % panels * kBytePanelWidth;
        const int64_t columns = std::min(kBytePanelWidth, outputs - first);
        unfold_group(masked, group, {first, first + columns}, patches.mutable_data<uint8_t>());
        pack_byte_panel(patches.data<uint8_t>(), columns, depth, columns, flip ^ padding,
                        panel.mutable_data<uint8_t>());
        BytePanelProduct product = left.product(group % groups * rows, rows);
        product.columns = columns;
        product.panel = panel.data<uint8_t>();
        product.right_zeros = right_zeros.data<int32_t>();
        multiply_bytes(product, sums.mutable_data<int32_t>() + group * rows * outputs + first,
                       outputs);
      }
    });
  }

  void unfold_group(const Tensor& images, int64_t group, Interval outputs, uint8_t* matrix) const {
    const Unfolding unfolding(window, outputs);
    const int64_t channels = filters.dim(1);
    const int64_t plane = window.input_size();
    const int64_t block = window.kernel_size() * outputs.size();
    for (int64_t channel = 0; channel < channels; ++channel)
      unfolding.unfold(images.data<uint8_t>() + (group * channels + channel) * plane,
                       matrix + channel * block);
  }
};

class IntegerConv final : public Op {
 public:
  IntegerConv(const Operation& operation, QuantizedInputs places) : rule_(operation), at_(places) {}

  Facts infer(InputFacts in) const override {
    const Fact& filters = in[at_.b];
    const Dim count = filters.shape.has_rank() ? filters.shape[0] : Dim::unknown();
    check_operand(in, 0, at_.a_zero, 1);
    check_operand(in, at_.b, at_.b_zero, count);
    require_type(in[kBias], "the bias", {kInt32});
    const SymbolicShape shape = rule_.output_shape(in[0].shape, filters.shape, in[kBias]);
    if (!at_.requantizes()) return {{kInt32, shape}};
    check_operand(in, at_.y_zero, at_.y_zero, 1);
    return {{in[at_.y_zero].type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const ByteConvolution convolution = {rule_.place(in[0].shape(), in[at_.b].shape()),
                                         rule_.groups(),
                                         in[0],
                                         in[at_.a_zero],
                                         in[at_.b],
                                         in[at_.b_zero]};
    Tensor sums = at_.requantizes() ? Tensor(kInt32, out[0].shape()) : out[0];
    if (convolution.is_better_in_floats())
      convolution.run_in_floats(sums);
    else
      convolution.run_as_products(sums);
    if (!at_.requantizes()) return;
    // Added without a sign, so that it wraps.
    if (in.has(kBias))
      map_broadcast<uint32_t>(sums, sums, by_filter(in[kBias], sums.rank() - 1),
                              std::plus<uint32_t>());
    requantize(sums, in[at_.a_zero - 1].reshaped({}),
               by_filter(in[at_.b_zero - 1], sums.rank() - 1), {in[at_.y_zero - 1], in[at_.y_zero]},
               out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    return ConvolutionRule::cost(in[at_.b], out[0]);
  }

 private:
  static constexpr size_t kBias = 8;

  void check_operand(InputFacts in, size_t operand, size_t zero, const Dim& count) const {
    const auto check_count = [&](const Fact& parameter) {
      const Dim given = parameter.shape.element_count();
      if (differ(given, 1) && differ(given, count))
        throw ModelError("a scale or zero point has {} elements, not 1 or {}", given, count);
    };
    require_type(in[operand], "an operand", {kInt8, kUint8});
    require_type(in[zero], "a zero point", {in[operand].type});
    check_count(in[zero]);
    if (!at_.requantizes()) return;
    require_float(in[zero - 1], "a scale");
    check_count(in[zero - 1]);
  }

  ConvolutionRule rule_;
  QuantizedInputs at_;
};

}  // namespace

void add_integer_conv_ops(OpTable& table) {
  table.add<IntegerConv>("ConvInteger", {.since = 10, .inputs = {2, 4}}, kIntegerInputs);
  table.add<IntegerConv>("QLinearConv", {.since = 10, .inputs = {8, 9}}, kQLinearInputs);
}

}  // namespace troupe::core
