// Puts each maximum back where a MaxPool found it.

#include <algorithm>

#include "base/type_dispatch.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

void scatter_maxima(const Tensor& x, const Tensor& indices, Tensor& y) {
  std::fill_n(y.mutable_data(), y.byte_size(), std::byte{0});
  with_float_type(x.type(), [&]<class T>() {
    for (int64_t i = 0; i < x.size(); ++i) {
      const int64_t index = indices.data<int64_t>()[i];
      if (index < 0 || index >= y.size())
        throw ModelError("index {} is outside the output {}", index, y.shape());
      y.mutable_data<T>()[index] = x.data<T>()[i];
    }
  });
}

class MaxUnpool final : public Op {
 public:
  explicit MaxUnpool(const Operation& operation) : rule_(operation) {
    if (rule_.kernel_shape().empty()) throw ModelError("kernel_shape is missing");
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    const SymbolicShape x = shape_of_rank(in[0], "X", std::ssize(rule_.kernel_shape()) + 2);
    if (in[1].type != kInt64 || (in.has(2) && in[2].type != kInt64))
      throw ModelError("I and output_shape must be int64");
    require_shape(in[1], "I", x.dims());
    const SymbolicShape least = default_shape(x);
    if (!in.has(2)) return {{in[0].type, least}};
    require_shape(in[2], "output_shape", {x.rank()});
    return {{in[0].type, in[2].elements().value_or(Dims(x.rank()))}};
  }

  void run(Inputs in, Outputs out) const override {
    const Shape& shape = out[0].shape();
    const Shape least = default_shape(in[0].shape()).concrete().value_or(shape);
    const auto fits = [](int64_t size, int64_t room) { return size > 0 && size <= room; };
    if (least == shape || !std::ranges::equal(least, shape, fits) || pooled_from(shape, in[1]) ||
        !pooled_from(least, in[1]))
      return scatter_maxima(in[0], in[1], out[0]);
    Tensor corner(in[0].type(), least);
    scatter_maxima(in[0], in[1], corner);
    std::fill_n(out[0].mutable_data(), out[0].byte_size(), std::byte{0});
    copy_strided(least, corner, {0, least.strides()}, out[0], {0, shape.strides()});
  }

 private:
  SymbolicShape default_shape(const SymbolicShape& x) const {
    ImageDims image = ImageDims::of(x);
    image.spatial = rule_.input_sizes(image.spatial, rule_.kernel_of({}, image.spatial.size()));
    return image.shape();
  }

  // Whether a MaxPool of an image of that shape could have given the indices.
  bool pooled_from(const Shape& image, const Tensor& indices) const {
    const Window window = rule_.place_transposed(
        spatial_sizes(image), spatial_sizes(indices.shape()), rule_.kernel_shape());
    for (int64_t i = 0; i < indices.size(); ++i) {
      int64_t index = indices.data<int64_t>()[i];
      int64_t out = i;
      for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); ++axis) {
        const int64_t tap = index % axis->input - axis->position(out % axis->output, 0);
        if (tap < 0 || tap >= axis->kernel) return false;
        index /= axis->input;
        out /= axis->output;
      }
      if (index != out) return false;
    }
    return true;
  }

  WindowRule rule_;
};

}  // namespace

void add_max_unpool_ops(OpTable& table) {
  table.add<MaxUnpool>(
      "MaxUnpool",
      {.since = 9,
       .inputs = {2, 3},
       .traits = kWidens,
       .shape_inputs = {2},
       .note = "Indices count through output_shape, as in PyTorch. If they lie in their windows "
               "only when counted through the default shape, as in ONNX's reference, the result "
               "of that shape is padded with zeros."});
}

}  // namespace troupe::core
