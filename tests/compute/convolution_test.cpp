// Every way to convolve or pool, against plain loops.

#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "compute/kernel.hpp"
#include "compute/kernels/activation.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/parallel.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/simd_targets.hpp"

extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int count);

namespace troupe::core {
namespace {

Tensor random_image(const Shape& shape) {
  std::minstd_rand generator(shape.element_count());
  std::uniform_real_distribution<float> uniform(-1, 1);
  Tensor image(kFloat32, shape);
  for (float& element : image.mutable_elements<float>()) element = uniform(generator);
  return image;
}

Tensor image_from(const Operation& operation, const std::vector<Value>& inputs) {
  return Kernel(operation).evaluate(inputs)[0].tensor();
}

Tensor with_channels_last(const Tensor& planar) {
  Shape axes = {0};
  for (int64_t axis = 2; axis < planar.rank(); ++axis) axes.push_back(axis);
  axes.push_back(1);
  return transposed(planar, axes);
}

void expect_same_image(const Tensor& got, const Tensor& want) {
  ASSERT_EQ(to_string(got), to_string(want));
  const float* a = got.data<float>();
  const float* b = want.data<float>();
  for (int64_t i = 0, size = got.size(); i < size; ++i)
    if (!(std::abs(a[i] - b[i]) <= 1e-4F))
      FAIL() << "element " << i << ": " << a[i] << ", not " << b[i];
}

// The input position that a tap of an output reads, or -1 in the padding.
int64_t position_read(const Window& window, int64_t out, int64_t tap) {
  int64_t position = 0;
  int64_t stride = 1;
  for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); ++axis) {
    const int64_t along =
        out % axis->output * axis->stride + tap % axis->kernel * axis->dilation - axis->pad_begin;
    if (along < 0 || along >= axis->input) return -1;
    position += along * stride;
    stride *= axis->input;
    out /= axis->output;
    tap /= axis->kernel;
  }
  return position;
}

Tensor plain_convolution(const Operation& operation, const Tensor& x, const Tensor& w,
                         const Tensor& bias) {
  const ConvolutionRule rule(operation);
  const Window window = rule.place(x.shape(), w.shape());
  Tensor y(kFloat32, *rule.output_shape(x.shape(), w.shape()).concrete());
  const int64_t inputs = window.input_size();
  const int64_t outputs = window.output_size();
  const int64_t taps = window.kernel_size();
  const int64_t filters = w.dim(0);
  const int64_t channels = w.dim(1);
  const int64_t group_filters = filters / rule.groups();
  float* sums = y.mutable_data<float>();
  for (int64_t i = 0; i < y.size(); ++i) sums[i] = bias.data<float>()[i / outputs % filters];
  for (int64_t out = 0; out < outputs; ++out) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t position = position_read(window, out, tap);
      for (int64_t plane = 0; position >= 0 && plane < y.dim(0) * filters; ++plane) {
        const float* from = x.data<float>() + plane / group_filters * channels * inputs + position;
        const float* weights = w.data<float>() + plane % filters * channels * taps + tap;
        for (int64_t c = 0; c < channels; ++c)
          sums[plane * outputs + out] += from[c * inputs] * weights[c * taps];
      }
    }
  }
  return y;
}

struct ConvolutionCase {
  const char* operation;
  Shape x;
  Shape w;
  std::vector<std::string> methods;
};

void check_packed_method(const ConvolutionCase& c, const std::string& method, const Tensor& want) {
  SCOPED_TRACE(method);
  auto attributes = parse_operation(c.operation).attributes;
  attributes["method"] = method;
  attributes["filter_shape"] = std::vector(c.w.begin(), c.w.end());
  const Tensor x = with_channels_last(random_image(c.x));
  const Tensor packed = image_from(Operation::own("PackFilters", attributes), {random_image(c.w)});
  const Tensor bias = random_image({c.w[0]});
  const Tensor residual = random_image(want.shape());
  const Operation plain = Operation::own("PackedConv", attributes);
  on_every_simd_target([&] { expect_same_image(image_from(plain, {x, packed, bias}), want); });

  const std::pair<Activation, const char*> activations[] = {
      {Activation::kRelu, "Relu"},
      {Activation::kRelu6, "Clip-6 min=0.0 max=6.0"},
      {Activation::kHardSwish, "HardSwish"}};
  for (const auto& [activation, text] : activations) {
    attributes["activation"] = static_cast<int64_t>(activation);
    expect_same_image(image_from(Operation::own("PackedConv", attributes), {x, packed, bias}),
                      image_from(parse_operation(text), {want}));
    expect_same_image(
        image_from(Operation::own("ResidualConv", attributes), {residual, x, packed, bias}),
        image_from(parse_operation(text), {image_from({"Add"}, {want, residual})}));
  }
}

TEST(Convolution, EveryMethodAgreesWithPlainLoops) {
  const std::vector<std::string> all_3x3 = {"patches", "winograd2", "winograd4"};
  const ConvolutionCase cases[] = {
      {"Conv", {2, 19, 5, 3}, {21, 19, 1, 1}, {"patches"}},
      {"Conv strides=[2,2]", {1, 8, 5, 7}, {70, 8, 1, 1}, {"patches"}},
      {"Conv strides=[2,2] pads=[3,3,3,3]", {1, 3, 31, 29}, {17, 3, 7, 7}, {"patches"}},
      {"Conv pads=[1,1,1,1]", {2, 16, 9, 11}, {80, 16, 3, 3}, all_3x3},
      {"Conv pads=[0,4,2,0]", {1, 32, 3, 2}, {16, 32, 3, 3}, all_3x3},
      {"Conv", {1, 16, 23, 41}, {16, 16, 3, 3}, all_3x3},
      {"Conv dilations=[5] pads=[9,2]", {2, 7, 401}, {33, 7, 3}, {"patches"}},
      {"Conv strides=[8] pads=[40,40]", {1, 1, 50}, {5, 1, 16}, {"patches"}},
      {"Conv group=3 auto_pad=SAME_UPPER", {2, 12, 4, 5, 6}, {27, 4, 2, 3, 2}, {"patches"}},
      {"Conv group=37 pads=[1,1,1,1]", {2, 37, 26, 27}, {37, 1, 3, 3}, {"depthwise", "patches"}},
      {"Conv group=22 strides=[2] dilations=[2] pads=[12,3]",
       {1, 22, 45},
       {22, 1, 5},
       {"depthwise"}},
      {"Conv group=17 strides=[2] pads=[1,1]", {1, 17, 33}, {17, 1, 3}, {"depthwise"}},
      {"Conv group=17 pads=[2,6]", {1, 17, 13}, {17, 1, 5}, {"depthwise"}},
      {"Conv group=17 strides=[2]", {1, 17, 40}, {17, 1, 5}, {"depthwise"}},
      {"Conv group=32 pads=[3,3,3,3]", {1, 32, 2, 9}, {32, 1, 7, 7}, {"depthwise"}},
  };
  ThreadPool(3).execute([&] {
    for (const ConvolutionCase& c : cases) {
      SCOPED_TRACE(c.operation);
      const Operation operation = parse_operation(c.operation);
      const Tensor x = random_image(c.x);
      const Tensor w = random_image(c.w);
      const Tensor bias = random_image({c.w[0]});
      const Tensor want = plain_convolution(operation, x, w, bias);
      expect_same_image(image_from(operation, {x, w, bias}), want);
      for (const std::string& method : c.methods)
        check_packed_method(c, method, with_channels_last(want));
    }
  });
}

TEST(Convolution, PhasesAgreeWithTheTransposedProduct) {
  const ConvolutionCase cases[] = {
      {"ConvTranspose strides=[8] pads=[4,4]", {2, 9, 301}, {9, 5, 16}},
      {"ConvTranspose strides=[2,2]", {1, 7, 3, 5}, {7, 17, 2, 2}},
      {"ConvTranspose strides=[2,3] pads=[1,7,1,0] output_padding=[1,2]",
       {2, 3, 4, 6},
       {3, 2, 3, 5}},
      {"ConvTranspose strides=[1,2,2] auto_pad=SAME_LOWER", {1, 2, 3, 2, 3}, {2, 3, 2, 3, 4}},
      {"ConvTranspose strides=[2] output_shape=[20]", {1, 2, 4}, {2, 3, 2}},
  };
  for (const ConvolutionCase& c : cases) {
    SCOPED_TRACE(c.operation);
    Operation operation = parse_operation(c.operation);
    const Tensor x = random_image(c.x);
    const Tensor w = random_image(c.w);
    const Tensor bias = random_image({c.w[1]});
    const Tensor want = with_channels_last(image_from(operation, {x, w, bias}));
    operation.attributes["filter_shape"] = std::vector(c.w.begin(), c.w.end());
    const Tensor packed = image_from(Operation::own("PackPhaseFilters", operation.attributes), {w});
    const Operation phased = Operation::own("PackedConvTranspose", operation.attributes);
    on_every_simd_target([&] {
      expect_same_image(image_from(phased, {with_channels_last(x), packed, bias}), want);
    });
  }
}

TEST(Convolution, LeavesOpenMpsThreadCountAlone) {
  const int before = omp_get_max_threads();
  omp_set_num_threads(5);
  run_serially(
      [] { image_from({"Conv"}, {random_image({1, 16, 20, 20}), random_image({16, 16, 3, 3})}); });
  EXPECT_EQ(omp_get_max_threads(), 5);
  omp_set_num_threads(before);
}

Tensor plain_pool(const Operation& operation, const Tensor& x) {
  const WindowRule rule(operation);
  const Window window = rule.place(spatial_sizes(x.shape()), rule.kernel_shape());
  Shape shape = {x.dim(0), x.dim(1)};
  for (const WindowAxis& axis : window.axes) shape.push_back(axis.output);
  Tensor y(kFloat32, shape);
  for (int64_t i = 0; i < y.size(); ++i) {
    const float* plane = x.data<float>() + i / window.output_size() * window.input_size();
    float largest = -1;
    float sum = 0;
    int count = 0;
    for (int64_t tap = 0; tap < window.kernel_size(); ++tap) {
      const int64_t position = position_read(window, i % window.output_size(), tap);
      if (position < 0) continue;
      largest = std::max(largest, plane[position]);
      sum += plane[position];
      ++count;
    }
    y.mutable_data<float>()[i] = operation.is("MaxPool") ? largest : sum / count;
  }
  return y;
}

TEST(Pooling, BothLayoutsAgreeWithPlainLoops) {
  const std::pair<std::string, Shape> cases[] = {
      {"kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1]", {2, 21, 7, 23}},
      {"kernel_shape=[2,3] dilations=[2,2]", {1, 5, 6, 41}},
      {"kernel_shape=[7] pads=[2,0]", {1, 19, 8}},
      {"kernel_shape=[2,2,2] strides=[2,1,2] ceil_mode=1", {1, 3, 5, 3, 7}},
  };
  for (const auto& [attributes, shape] : cases) {
    for (const std::string type : {"MaxPool ", "AveragePool "}) {
      SCOPED_TRACE(type + attributes);
      const Operation planar = parse_operation(type + attributes);
      const Operation last = Operation::own("ChannelsLast" + planar.type, planar.attributes);
      const Tensor x = random_image(shape);
      const Tensor want = plain_pool(planar, x);
      on_every_simd_target([&] {
        expect_same_image(image_from(planar, {x}), want);
        expect_same_image(image_from(last, {with_channels_last(x)}), with_channels_last(want));
      });
    }
  }
}

}  // namespace
}  // namespace troupe::core
