// The maximum, mean or norm of each window, or of a whole image.

#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/broadcast.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/pooling.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"

namespace troupe::core {
namespace {

// to = |from| ^ exponent
void raise_magnitudes(const Tensor& from, double exponent, Tensor& to) {
  with_float_type(from.type(), [&]<class T>() {
    map_broadcast<T>(to, from, Tensor::scalar<T>(exponent), [](T x, T power) -> T {
      if (power == 2) return x * x;
      if (power == 1) return std::abs(x);
      return power == T{0.5} ? std::sqrt(std::abs(x)) : std::pow(std::abs(x), power);
    });
  });
}

// The order of a norm, which is a float before opset 2.
double norm_order(const Operation& operation) {
  const double order = operation.version < 2 ? operation.real("p", 2) : operation.integer("p", 2);
  if (!(order > 0)) throw ModelError("p is {}, which is not positive", order);
  return order;
}

// Makes norms with an operation that sums.
void pool_norms(double order, const Tensor& x, Tensor& y, FunctionRef<void(const Tensor&)> sum) {
  Tensor powers(x.type(), x.shape());
  if (x.size() > 0) raise_magnitudes(x, order, powers);
  sum(powers);
  raise_magnitudes(y, 1 / order, y);
}

class WindowPool : public Op {
 public:
  WindowPool(const Operation& operation, ImageLayout layout) : rule_(operation), layout_(layout) {
    if (rule_.kernel_shape().empty()) throw ModelError("kernel_shape is missing");
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    return {{in[0].type, output_shape(in[0])}};
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    double cost = estimated_elements(out[0]);
    for (const int64_t size : rule_.kernel_shape()) cost *= size;
    return cost;
  }

 protected:
  SymbolicShape output_shape(const Fact& x) const {
    const Dims kernel(rule_.kernel_shape().begin(), rule_.kernel_shape().end());
    ImageDims image = ImageDims::of(shape_of_rank(x, "X", std::ssize(kernel) + 2), layout_);
    image.spatial = rule_.output_sizes(image.spatial, kernel);
    return image.shape(layout_);
  }

  Window window_over(const Tensor& x) const {
    return rule_.place(spatial_sizes(x.shape(), layout_), rule_.kernel_shape());
  }

  void apply(Pooling pooling, const Tensor& x, Tensor& y) const {
    pool(pooling, window_over(x), layout_ == ImageLayout::kPlanar ? 1 : x.dim(-1), x, y);
  }

 private:
  WindowRule rule_;
  ImageLayout layout_;
};

class MaxPool final : public WindowPool {
 public:
  MaxPool(const Operation& operation, ImageLayout layout)
      : WindowPool(operation, layout), column_major_(operation.flag("storage_order")) {
    if (layout != ImageLayout::kPlanar && operation.output_count > 1)
      throw ModelError("only a planar pool gives indices");
  }

  Facts infer(InputFacts in) const override {
    if (in[0].type != kInt8 && in[0].type != kUint8) require_float_inputs(in);
    const SymbolicShape shape = output_shape(in[0]);
    return {{in[0].type, shape}, {kInt64, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    if (out.size() == 1) return apply(Pooling::kMax, in[0], out[0]);
    const bool is_quantized = is_integer(in[0].type());
    const Tensor x = is_quantized ? converted(in[0], kFloat32) : in[0];
    Tensor y = is_quantized ? Tensor(kFloat32, out[0].shape()) : out[0];
    const Window window = window_over(x);
    pool_max_with_indices(window, x, y, out[1]);
    if (column_major_) reverse_axes(window, out[1]);
    if (is_quantized) convert(y, out[0]);
  }

 private:
  // Within each plane.
  static void reverse_axes(const Window& window, Tensor& indices) {
    for (int64_t& index : indices.mutable_elements<int64_t>()) {
      if (index < 0) continue;
      int64_t reversed = 0;
      for (int64_t i = window.rank() - 1; i >= 0; --i) {
        const int64_t size = window.axes[i].input;
        reversed = reversed * size + index % size;
        index /= size;
      }
      index = index * window.input_size() + reversed;
    }
  }

  bool column_major_;
};

class AveragePool final : public WindowPool {
 public:
  AveragePool(const Operation& operation, ImageLayout layout)
      : WindowPool(operation, layout),
        pooling_(operation.flag("count_include_pad") ? Pooling::kMeanWithPadding : Pooling::kMean) {
  }

  void run(Inputs in, Outputs out) const override { apply(pooling_, in[0], out[0]); }

 private:
  Pooling pooling_;
};

class LpPool final : public WindowPool {
 public:
  explicit LpPool(const Operation& operation)
      : WindowPool(operation, ImageLayout::kPlanar), order_(norm_order(operation)) {}

  void run(Inputs in, Outputs out) const override {
    pool_norms(order_, in[0], out[0],
               [&](const Tensor& powers) { apply(Pooling::kSum, powers, out[0]); });
  }

 private:
  double order_;
};

// A reduction of each plane.
class GlobalPool final : public Op {
 public:
  GlobalPool(const Operation& operation, const char* reduction)
      : reduction_({.type = reduction,
                    .attributes = {{"axes", std::vector<int64_t>{1}}},
                    .version = kOpsetWithAxesAttribute}),
        order_(operation.is("GlobalLpPool") ? norm_order(operation) : 0) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    if (!in[0].shape.has_rank()) return {{in[0].type}};
    ImageDims image = ImageDims::of(in[0].shape);
    std::ranges::fill(image.spatial, 1);
    return {{in[0].type, image.shape()}};
  }

  void run(Inputs in, Outputs out) const override {
    const auto reduce = [&](const Tensor& x) {
      const int64_t planes = out[0].size();
      compute_into(reduction_, {x.reshaped({planes, x.size() / planes})}, out[0]);
    };
    if (order_ > 0)
      pool_norms(order_, in[0], out[0], reduce);
    else
      reduce(in[0]);
  }

 private:
  static constexpr int kOpsetWithAxesAttribute = 12;

  Kernel reduction_;
  double order_;  // of a norm, or 0
};

}  // namespace

void add_pool_ops(OpTable& table) {
  using enum ImageLayout;
  const OpSpec spec = {.traits = kWidens};
  table.add<MaxPool>("MaxPool",
                     {.traits = kWidens, .note = "NaN is passed over, as in ONNX's reference."},
                     kPlanar);
  table.add<MaxPool>("troupe.ChannelsLastMaxPool", spec, kChannelsLast);
  table.add<AveragePool>("AveragePool", spec, kPlanar);
  table.add<AveragePool>("troupe.ChannelsLastAveragePool", spec, kChannelsLast);
  table.add<LpPool>("LpPool", spec);
  table.add<GlobalPool>("GlobalMaxPool", spec, "ReduceMax");
  table.add<GlobalPool>("GlobalAveragePool", spec, "ReduceMean");
  table.add<GlobalPool>("GlobalLpPool", spec, "ReduceSum");
}

}  // namespace troupe::core
