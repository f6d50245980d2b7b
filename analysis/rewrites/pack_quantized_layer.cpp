// A product or convolution of dequantised bytes by dequantised constants multiplies the bytes.

#include <algorithm>
#include <cmath>

#include "analysis/rewrites/channels_last.hpp"
#include "analysis/rewrites/patterns.hpp"
#include "analysis/rewrites/quantization.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/integer_product.hpp"

namespace troupe::core {
namespace {

// Constant bytes, with a scale and a zero point for each filter or column.
struct ByteWeights {
  VariableId bytes;
  int64_t filter_axis;
  Shape shape;  // with the filters first
  std::vector<float> scales;
  std::vector<int32_t> zeros;
};

// Of a constant with one value, or with one for each filter along its last axis.
template <class T>
std::optional<std::vector<T>> by_filter(const Editor& editor, VariableId id, int64_t filters) {
  if (id == kOmitted) return std::vector<T>(filters);
  const Tensor& value = editor.fact(id).value;
  if (!value || (value.size() != 1 && (value.size() != filters || value.dim(-1) != filters)))
    return std::nullopt;
  const Tensor numbers = converted(value.aligned(), kTypeOf<T>);
  std::vector<T> list(numbers.data<T>(), numbers.data<T>() + numbers.size());
  list.resize(filters, list[0]);
  return list;
}

std::optional<ByteWeights> byte_weights(const Editor& editor, VariableId floats,
                                        int64_t filter_axis) {
  const Node* producer = editor.producer(floats);
  if (as_permutation(editor, producer) == std::vector<int64_t>{1, 0})
    return byte_weights(editor, producer->inputs[0], 1 - filter_axis);
  if (!is(producer, "DequantizeLinear")) return std::nullopt;
  const auto bytes = editor.weight(producer->inputs[0]);
  if (!bytes || (bytes->type != kInt8 && bytes->type != kUint8) || bytes->shape.rank() < 2 ||
      bytes->byte_size() == 0 || producer->operation.integer("block_size", 0) != 0)
    return std::nullopt;
  if (!editor.scalar(producer->inputs[1]) &&
      normalize_axis(producer->operation.integer("axis", 1), bytes->shape.rank()) != filter_axis)
    return std::nullopt;
  Shape shape = bytes->shape;
  std::swap(shape[0], shape[filter_axis]);
  auto scales = by_filter<float>(editor, producer->inputs[1], shape[0]);
  auto zeros = by_filter<int32_t>(editor, input_of(*producer, 2), shape[0]);
  if (!scales || !zeros) return std::nullopt;
  return ByteWeights{producer->inputs[0], filter_axis, shape, *scales, *zeros};
}

class LayerPacker {
 public:
  LayerPacker(Editor& editor, const Node& node, const ScaledBytes& x, ByteWeights weights)
      : editor_(editor),
        operation_(node.operation),
        x_(x),
        weights_(std::move(weights)),
        filters_(weights_.shape[0]),
        depth_(weights_.shape.element_count() / filters_),
        groups_(node.operation.integer("group", 1)),
        is_depthwise_(groups_ > 1 && filters_ == groups_ && weights_.shape[1] == 1) {}

  // Small groups would leave most of each vector idle, and a depthwise kernel copies the gaps
  // between its taps.
  bool suits_integers() const {
    constexpr int64_t kWidestGap = 256;
    for (const char* gaps : {"strides", "dilations"})
      for (const int64_t gap : operation_.integers(gaps))
        if (is_depthwise_ && gap > kWidestGap) return false;
    constexpr int64_t kLeastFiltersOfGroup = 4;
    return depth_ <= kDeepestExactByteProduct &&
           (groups_ == 1 || is_depthwise_ || filters_ / groups_ >= kLeastFiltersOfGroup) &&
           std::ranges::all_of(weights_.scales, [](float scale) { return std::isfinite(scale); });
  }

  VariableId add_layer(const std::vector<float>& bias) {
    const bool is_convolution = operation_.is("Conv");
    Operation layer = is_convolution ? Operation::own("QuantizedConv", operation_.attributes)
                                     : Operation::own("QuantizedLinear");
    layer.attributes["filter_shape"] = std::vector(weights_.shape.begin(), weights_.shape.end());
    layer.attributes["x_zero"] = int64_t{x_.zero};
    if (is_depthwise_) layer.attributes["depthwise"] = 1;

    const VariableId zeros = packed_zeros();
    std::vector<VariableId> inputs = {
        is_convolution ? as_channels_last(editor_, x_.bytes) : x_.bytes, packed_weights(zeros)};
    add_epilogue(bias, inputs);
    inputs.push_back(zeros);
    const VariableId y = editor_.add(layer, inputs);
    return is_convolution ? as_planar(editor_, y) : y;
  }

 private:
  template <class T>
  VariableId list(const std::vector<T>& elements) {
    return editor_.constant(Tensor::list(elements));
  }

  // A matrix for each group, with its rows by tap and then by channel.
  VariableId filter_matrices() {
    const int64_t columns = filters_ / groups_;
    const auto reshaped = [&](VariableId id, const std::vector<int64_t>& shape) {
      return editor_.derive({"Reshape"}, {id, list(shape)});
    };
    const VariableId split = reshaped(weights_.bytes, {groups_, columns, weights_.shape[1], -1});
    const Operation transpose = {"Transpose", {{"perm", std::vector<int64_t>{0, 3, 2, 1}}}};
    return reshaped(editor_.derive(transpose, {split}), {groups_, depth_, columns});
  }

  VariableId packed_weights(VariableId zeros) {
    if (is_depthwise_)
      return editor_.derive(Operation::own("PackDepthwiseBytes"), {weights_.bytes, zeros});
    return editor_.derive(Operation::own("PackBytes"),
                          {weights_.filter_axis == 1 ? weights_.bytes : filter_matrices()});
  }

  // Packed bytes are signed.
  VariableId packed_zeros() {
    std::vector<int32_t> zeros = weights_.zeros;
    if (editor_.fact(weights_.bytes).type == kUint8)
      for (int32_t& zero : zeros) zero -= kTopBitOfByte;
    return std::ranges::count(zeros, 0) == filters_ ? kOmitted : list(zeros);
  }

  // A bias in whole units of the sum joins it exactly, as QLinearConv's does.
  void add_epilogue(const std::vector<float>& bias, std::vector<VariableId>& inputs) {
    const double room = INT32_MAX - 1.0 * depth_ * UINT8_MAX * UINT8_MAX;
    std::vector<int32_t> whole(filters_);
    std::vector<float> factors(filters_);
    std::vector<float> shifts(filters_);
    for (int64_t i = 0; i < filters_; ++i) {
      factors[i] = operation_.real("alpha", 1) * (x_.scale * weights_.scales[i]);
      const float addend = operation_.real("beta", 1) * bias[i];
      const double units = std::round(double{addend} / factors[i]);
      if (std::abs(units) <= room && static_cast<float>(units) * factors[i] == addend)
        whole[i] = static_cast<int32_t>(units);
      else
        shifts[i] = addend;
    }
    inputs.insert(inputs.end(), {list(whole), list(factors), list(shifts)});
  }

  Editor& editor_;
  const Operation& operation_;
  ScaledBytes x_;
  ByteWeights weights_;
  int64_t filters_;
  int64_t depth_;
  int64_t groups_;
  bool is_depthwise_;
};

}  // namespace

bool pack_quantized_layer(Editor& editor, const Node& node) {
  const bool is_convolution = is(&node, "Conv");
  const bool is_gemm = is(&node, "Gemm") && !node.operation.flag("transA");
  if (!is_convolution && !is_gemm && !is(&node, "MatMul")) return false;
  const std::optional<ScaledBytes> x = dequantized_from(editor, node.inputs[0]);
  if (!x || !editor.fact(x->bytes).shape.has_rank()) return false;
  const int64_t filter_axis = is_convolution || node.operation.flag("transB") ? 0 : 1;
  const std::optional<ByteWeights> weights = byte_weights(editor, node.inputs[1], filter_axis);
  if (!weights || (!is_convolution && weights->shape.rank() != 2)) return false;
  const auto bias = by_filter<float>(editor, input_of(node, 2), weights->shape[0]);
  LayerPacker packer(editor, node, *x, *weights);
  if (!bias || !packer.suits_integers()) return false;
  editor.replace(node.outputs[0], packer.add_layer(*bias));
  return true;
}

}  // namespace troupe::core
