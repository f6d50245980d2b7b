// Every way to convolve or pool, against plain loops.

#include <array>
#include <cmath>
#include <functional>
#include <random>

#include <gtest/gtest.h>

#include "compute/kernel.hpp"
#include "compute/kernels/activation.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/parallel.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/random_floats.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

Tensor random_image(const Shape& shape) {
  return random_floats(shape, std::uniform_real_distribution<double>(-1, 1));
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

// The tolerance is relative for large elements. NaN and infinities must match.
void expect_same_image(const Tensor& got, const Tensor& want, float tolerance = 1e-4F) {
  ASSERT_EQ(to_string(got), to_string(want));
  const float* a = got.data<float>();
  const float* b = want.data<float>();
  for (int64_t i = 0, size = got.size(); i < size; ++i) {
    const float most = tolerance * (std::abs(b[i]) < 100 ? 1 : std::abs(b[i]));
    const bool is_close = std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= most;
    if (!is_close && a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i])))
      FAIL() << "element " << i << ": " << a[i] << ", not " << b[i];
  }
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

// Without a bias, from and to planar images.
Tensor convolved_by(const std::string& method, const Operation& convolution, const Tensor& x,
                    const Tensor& w) {
  auto attributes = convolution.attributes;
  attributes["method"] = method;
  attributes["filter_shape"] = std::vector(w.shape().begin(), w.shape().end());
  const Tensor packed = image_from(Operation::own("PackFilters", attributes), {w});
  return transposed(
      image_from(Operation::own("PackedConv", attributes), {with_channels_last(x), packed}),
      {0, 3, 1, 2});
}

// An element of a tensor with four axes.
struct Place {
  int64_t outer;
  int64_t channel;
  int64_t row;
  int64_t column;
};

Tensor image_of(const Shape& shape, const std::function<float(Place, float random)>& element) {
  Tensor image = random_image(shape);
  const int64_t plane = shape[2] * shape[3];
  for (int64_t i = 0; float& x : image.mutable_elements<float>()) {
    x = element({i / plane / shape[1], i / plane % shape[1], i % plane / shape[3], i % shape[3]},
                x);
    ++i;
  }
  return image;
}

class Winograd : public testing::Test {
 protected:
  void expect_plain_results(const Tensor& x, const Tensor& w, float tolerance) const {
    const Tensor want = plain_convolution(convolution_, x, w, Tensor::zeros(kFloat32, {w.dim(0)}));
    expect_same_image(image_from(convolution_, {x, w}), want, tolerance);
    on_every_simd_target([&] {
      for (const char* method : {"winograd2", "winograd4"}) {
        SCOPED_TRACE(method);
        const Tensor got = convolved_by(method, convolution_, x, w);
        expect_same_image(got, want, tolerance);
        for (int64_t i = 0; i < want.size(); ++i)
          if (want.data<float>()[i] == 0 && got.data<float>()[i] != 0) FAIL() << "noise at " << i;
      }
    });
  }

  Operation convolution_ = parse_operation("Conv pads=[1,1,1,1]");
  const Shape image_ = {2, 16, 10, 13};
  const Shape filters_ = {16, 16, 3, 3};
};

TEST_F(Winograd, KeepsExtremeValuesInTheirWindows) {
  for (const float extreme : {NAN, INFINITY, -INFINITY, -9999.0F, 12345.678F, 1e30F, 3e38F}) {
    SCOPED_TRACE(extreme);
    const Tensor x = image_of(image_, [&](Place at, float random) {
      return at.channel == 5 && at.row == 4 + at.outer && at.column == 7 ? extreme : random;
    });
    expect_plain_results(x, random_image(filters_), 1e-4F);
  }
}

TEST_F(Winograd, WeighsChannelsByTheirFilters) {
  const Tensor x = image_of(image_, [](Place at, float random) {
    if (at.channel == 0) return 1e4F * random;
    if (at.channel == 1) return at.row == 8 && at.column == 2 ? 3e38F : random;
    return at.channel == 2 && at.row == 4 && at.column == 7 ? -9999 : random;
  });
  const Tensor w = image_of(filters_, [](Place at, float random) {
    return at.channel > 1 ? random : at.channel == 0 ? 1e-4F * random : 0;
  });
  expect_plain_results(x, w, 1e-4F);
}

TEST_F(Winograd, OverflowsOnlyWhereTheSumDoes) {
  const auto times = [](float factor) { return [=](Place, float x) { return factor * (2 + x); }; };
  expect_plain_results(image_of(image_, times(1e38F)), image_of(filters_, times(1e-3F)), 1e-4F);
  expect_plain_results(image_of(image_, times(1e15F)), image_of(filters_, times(5e20F)), 1e-4F);
}

TEST_F(Winograd, KeepsZerosBesideData) {
  const auto left_half = [](Place at, float random) { return at.column < 6 ? random : 0; };
  expect_plain_results(image_of(image_, left_half), random_image(filters_), 1e-4F);

  const auto blank_channel = [&](Place at, float x) {
    return at.channel == 3 ? left_half(at, x) : x;
  };
  const auto one_picks_it = [](Place at, float w) {
    return at.outer != 9 || at.channel == 3 ? w : 0;
  };
  expect_plain_results(image_of(image_, blank_channel), image_of(filters_, one_picks_it), 1e-4F);

  const auto looks_up = [](Place at, float random) { return at.row == 0 ? random : 0; };
  expect_plain_results(random_image(image_), image_of(filters_, looks_up), 1e-4F);

  convolution_ = parse_operation("Conv pads=[3,0,0,4]");
  expect_plain_results(random_image(image_), random_image(filters_), 1e-4F);
}

TEST_F(Winograd, KeepsExactSumsExact) {
  const auto whole = [](float most) {
    return [=](Place, float x) { return std::round(most * x); };
  };
  const Tensor mask = image_of(image_, [](Place, float random) { return random > 0 ? 1 : 0; });
  expect_plain_results(mask, image_of(filters_, [](Place, float) { return 1; }), 0);
  expect_plain_results(image_of(image_, whole(255)), image_of(filters_, whole(127)), 0);
  expect_plain_results(image_of(image_, whole(65535)), image_of(filters_, whole(2)), 0);
  const auto shifts = [](Place at, float) {
    return at.outer == at.channel && at.row == 0 && at.column == 2 ? 1 : 0;
  };
  expect_plain_results(random_image(image_), image_of(filters_, shifts), 0);
}

// The methods round differently, which shows whose result an output is.
TEST_F(Winograd, ServesRectifiedActivations) {
  const Tensor x = image_of({1, 64, 12, 12}, [](Place at, float random) {
    return at.row == 0 && at.column == 0 ? 0 : std::max(1.7F * (random - 0.5F), 0.0F);
  });
  const Tensor w = random_image({16, 64, 3, 3});
  on_every_simd_target([&] {
    const Tensor direct = convolved_by("patches", convolution_, x, w);
    const Tensor got = convolved_by("winograd4", convolution_, x, w);
    std::array<bool, 9> is_direct;
    is_direct.fill(true);
    for (int64_t i = 0; i < got.size(); ++i)
      is_direct[i / 12 % 12 / 4 * 3 + i % 12 / 4] &=
          got.data<float>()[i] == direct.data<float>()[i];
    EXPECT_EQ(is_direct, (std::array<bool, 9>{true}));
  });
}

TEST_F(Winograd, AddsAResidualInPlaceToEveryTileOnce) {
  const Tensor x =
      image_of(image_, [](Place at, float random) { return at.row == 4 ? 0 : random; });
  const Tensor w = random_image(filters_);
  const Tensor residual = random_image(image_);
  const Tensor sum = image_from({"Add"}, {image_from(convolution_, {x, w}), residual});
  const ConvolutionMethod& method = winograd_method(4);
  Tensor packed(kFloat32, method.packed_shape(filters_, 1));
  method.pack(w, 1, packed);
  const Tensor pixels = with_channels_last(x);
  Tensor y = with_channels_last(residual);
  ThreadPool(3).execute([&] {
    method.run({.window = ConvolutionRule(convolution_).place(image_, filters_),
                .images = image_[0],
                .channels = 16,
                .filters = 16,
                .groups = 1,
                .x = pixels.data<float>(),
                .packed = packed.data<float>(),
                .residual = y.data<float>(),
                .activation = Activation::kRelu,
                .y = y.mutable_data<float>()});
  });
  expect_same_image(y, with_channels_last(image_from({"Relu"}, {sum})));
}

TEST(Convolution, KeepsInfinityInItsWindowsAndGroup) {
  const ConvolutionCase cases[] = {
      {"Conv strides=[2,2] pads=[1,1,1,1]", {1, 19, 21, 20}, {21, 19, 3, 3}, {"patches"}},
      {"Conv group=2 dilations=[2,2]", {1, 18, 20, 20}, {18, 9, 3, 3}, {"patches"}},
      {"Conv group=37 pads=[1,1,1,1]", {1, 37, 26, 27}, {37, 1, 3, 3}, {"depthwise"}}};
  for (const ConvolutionCase& c : cases) {
    SCOPED_TRACE(c.operation);
    const Operation operation = parse_operation(c.operation);
    const Tensor x = image_of(c.x, [](Place at, float random) {
      return at.channel == 8 && at.row == 7 && at.column % 19 == 0 ? INFINITY : random;
    });
    const Tensor w = random_image(c.w);
    const Tensor want = plain_convolution(operation, x, w, Tensor::zeros(kFloat32, {c.w[0]}));
    expect_same_image(image_from(operation, {x, w}), want);
    expect_same_image(convolved_by(c.methods[0], operation, x, w), want);
  }
}

void check_phases(Operation operation, const Tensor& x, const Tensor& w) {
  const Tensor bias = random_image({w.dim(1)});
  const Tensor want = with_channels_last(image_from(operation, {x, w, bias}));
  operation.attributes["filter_shape"] = std::vector(w.shape().begin(), w.shape().end());
  const Tensor packed = image_from(Operation::own("PackPhaseFilters", operation.attributes), {w});
  Operation phased = Operation::own("PackedConvTranspose", operation.attributes);
  on_every_simd_target(
      [&] { expect_same_image(image_from(phased, {with_channels_last(x), packed, bias}), want); });
  phased.attributes["activation"] = static_cast<int64_t>(Activation::kRelu);
  expect_same_image(image_from(phased, {with_channels_last(x), packed, bias}),
                    image_from({"Relu"}, {want}));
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
    const Operation operation = parse_operation(c.operation);
    const auto with_one = [](const Shape& shape, float extreme) {
      Tensor image = random_image(shape);
      image.mutable_data<float>()[image.size() / 2] = extreme;
      return image;
    };
    check_phases(operation, random_image(c.x), random_image(c.w));
    check_phases(operation, with_one(c.x, INFINITY), random_image(c.w));
    check_phases(operation, with_one(c.x, NAN), random_image(c.w));
    check_phases(operation, random_image(c.x), with_one(c.w, INFINITY));
  }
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

TEST(Pooling, GivesExactMeansAndPassesOverNaN) {
  for (const int64_t channels : {1, 21}) {
    for (int64_t size = 1; size < 64; ++size) {
      const Tensor x = image_of({1, channels, 3, size}, [](Place, float) { return 7; });
      const Operation mean = {"AveragePool", {{"kernel_shape", std::vector<int64_t>{3, size}}}};
      EXPECT_EQ(std::ranges::count(image_from(mean, {x}).elements<float>(), 7), channels) << size;
    }
  }
  on_every_simd_target([] {
    const std::vector<std::string_view> x = {"f32[1,1,2,2]{nan,1,5,2}"};
    EXPECT_EQ(computed("MaxPool kernel_shape=[2,2]", x), "f32[1,1,1,1]{5}");
    EXPECT_EQ(computed("MaxPool:2 kernel_shape=[2,2]", x), "f32[1,1,1,1]{5} i64[1,1,1,1]{2}");
  });
}

}  // namespace
}  // namespace troupe::core
