#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

// Bytes take their whole range, which would saturate sums of pairs. With powers of two as scales,
// the graph as written is exact too.
constexpr std::string_view kConstants = R"(
    <float fine = {0.0078125}, float coarse = {0.125}, float wide = {0.25},
     float[4] scales = {0.0078125, 0.015625, 0.0078125, 0.03125}, uint8[4] zeros = {128, 3, 250, 0},
     uint8 middle = {127}, int8 off = {-3}, int8 none = {0}, int32[4] units = {-900, 7, 20000, 0},
     float low = {-1.3}, float high = {2.1}, int64[8] around = {0,0,1,0,0,0,2,1},
     int64[2] flat = {0, -1}, float[4] twice = {1, 1, 2, 2}> {
       bytes = QuantizeLinear(x, fine, middle) d = DequantizeLinear(bytes, fine, middle)
       signed = QuantizeLinear(w, fine, none) k = DequantizeLinear(signed, fine, none))";

void expect_layer(std::string_view x, std::string_view w, std::initializer_list<RewriteRow> rows) {
  const std::string head = fmt::format("(float{} x, float{} w) => (y) {}", x, w, kConstants);
  GraphHead{head}.expect_rewrites(rows);
}

constexpr std::string_view kOneQuantizedConv = "QuantizeLinear Transpose QuantizedConv Transpose";

TEST(PackQuantizedLayer, ConvolvesExactlyOnEveryProcessor) {
  constexpr std::string_view kCases[][3] = {
      {"[b,8,5,7]", "[70,8,1,1]", ""},
      {"[b,12,9,7]", "[96,12,1,1]", ""},
      {"[b,7,5,7]", "[19,7,1,1]", "<strides=[2,1]>"},
      {"[b,3,9,8]", "[33,3,3,3]", "<pads=[1,2,0,1], strides=[2,2]>"},
      {"[b,5,21,20]", "[16,5,2,3]", "<dilations=[2,3], pads=[3,0,1,4]>"},
      {"[b,12,11]", "[15,4,3]", "<group=3, pads=[1,1]>"},
      {"[b,8,3,4]", "[8,4,1,1]", "<group=2>"},
      {"[b,2,3,4,5]", "[6,2,2,2,2]", R"(<auto_pad="SAME_UPPER">)"},
      {"[b,37,6,17]", "[37,1,3,3]", "<group=37, pads=[1,1,1,1]>"},
      {"[b,72,7,19]", "[72,1,3,3]", "<group=72, pads=[1,1,1,1], strides=[2,2]>"},
      {"[b,20,6,16]", "[20,1,5,5]", "<group=20, pads=[2,2,2,2]>"},
      {"[b,20,9,19]", "[20,1,5,5]", "<group=20, pads=[2,2,2,2], strides=[2,2]>"},
      {"[b,21,6,25]", "[21,1,3,3]", "<group=21, pads=[2,2,2,2], dilations=[2,2]>"},
      {"[b,290,3,9]", "[290,1,3,3]", "<group=290, pads=[1,1,1,1]>"},
      {"[1,200,2,40]", "[200,1,1,3]", "<group=200, pads=[0,20,3,0]>"},
      {"[b,5,3,4,9]", "[5,1,2,3,2]", "<group=5>"},
      {"[b,3,12]", "[3,1,4]", "<group=3>"}};
  on_every_simd_target([&] {
    for (const auto& [x, w, attributes] : kCases)
      expect_layer(
          x, w,
          {{w, fmt::format("y = Conv{}(d, k)", attributes), kOneQuantizedConv},
           {w,
            fmt::format("c = Conv{}(d, k) r = Relu(c) y = QuantizeLinear(r, coarse, off)",
                        attributes),
            kOneQuantizedConv},
           {w,
            fmt::format(
                "u = QuantizeLinear(w, fine, middle) y = QLinearConv{}(bytes, fine, middle, "
                "u, fine, middle, coarse, off)",
                attributes),
            kOneQuantizedConv}});
  });
}

TEST(PackQuantizedLayer, TakesEachFormOfProduct) {
  constexpr std::string_view kOneLayer = "QuantizeLinear QuantizedLinear";
  expect_layer(
      "[b,9]", "[9,4]",
      {{"to floats", "y = MatMul(d, k)", kOneLayer},
       {"by columns",
        "u = QuantizeLinear(w, scales, zeros) v = DequantizeLinear(u, scales, zeros) y = MatMul(d, "
        "v)",
        kOneLayer},
       {"a bias off the grid", "y = Gemm<alpha=0.5, beta=2.0>(d, k, low)", kOneLayer},
       {"turned twice", "t = Transpose(k) y = Gemm<transB=1>(d, t)", kOneLayer},
       {"QLinearMatMul",
        "y = QLinearMatMul(bytes, fine, middle, signed, fine, none, coarse, middle)", kOneLayer},
       {"QGemm",
        "y = com.microsoft.QGemm(bytes, fine, middle, signed, fine, none, units, coarse, middle)",
        kOneLayer},
       {"signed activations",
        "s = QuantizeLinear(x, fine, off) e = DequantizeLinear(s, fine, off) y = MatMul(e, k)",
        kOneLayer},
       {"float activations", "y = MatMul(x, k)", "Linear"}});
  expect_layer("[b,4]", "[4,4]",
               {{"scales along the depth",
                 "v = DequantizeLinear<axis=0>(signed, scales) y = MatMul(d, v)", "Map Linear"}});
  expect_layer(
      "[b,4,5]", "[1,1]",
      {{"two activations",
        "t = Transpose<perm=[0,2,1]>(d) p = MatMul(d, t) y = QuantizeLinear(p, coarse, off)",
        "QuantizeLinear Transpose QLinearMatMul"}});
}

TEST(FuseRequantization, ClipsAndAddsAResidual) {
  static constexpr std::string_view kTwoLayers =
      "QuantizeLinear Transpose QuantizedConv QuantizedConv Transpose";
  on_every_simd_target([] {
    for (const auto& [w, attributes] :
         {std::pair("[21,21,1,1]", ""), {"[21,1,1,1]", "<group=21>"}}) {
      const auto after_convolution = [&](std::string_view nodes) {
        return fmt::format(
            "first = Conv{0}(d, k) other = QuantizeLinear(first, fine, middle) o = "
            "DequantizeLinear(other, fine, middle) c = Conv{0}(o, k) {1}",
            attributes, nodes);
      };
      expect_layer(
          "[b,21,3,5]", w,
          {{"Relu", after_convolution("r = Relu(c) y = QuantizeLinear(r, fine, off)"), kTwoLayers},
           {"Clip",
            after_convolution("r = Clip(c, low, high) y = QuantizeLinear(r, coarse, middle)"),
            kTwoLayers},
           {"QDQ",
            after_convolution("q = QuantizeLinear(c, fine, off) e = DequantizeLinear(q, fine, off) "
                              "a = Add(o, e) r = Relu(a) y = QuantizeLinear(r, coarse, off)"),
            kTwoLayers},
           {"QOperator",
            after_convolution("q = QuantizeLinear(c, coarse, middle) y = com.microsoft.QLinearAdd("
                              "q, coarse, middle, other, fine, middle, wide, middle)"),
            kTwoLayers}});
    }
  });
}

TEST(KeepBytes, MovesAndPicksThemWithoutFloats) {
  expect_layer(
      "[b,4,6,6]", "[1,1]",
      {{"a maximum", "p = MaxPool<kernel_shape=[2,3]>(d) y = QuantizeLinear(p, fine, middle)",
        "QuantizeLinear MaxPool"},
       {"the nearest", "p = Resize(d, , twice) y = QuantizeLinear(p, fine, middle)",
        "QuantizeLinear Resize"},
       {"another scale", "p = Reshape(d, flat) y = QuantizeLinear(p, coarse, middle)",
        "QuantizeLinear Reshape Map"},
       {"parts", "p = Concat<axis=1>(d, d) y = QuantizeLinear(p, fine, middle)",
        "QuantizeLinear Concat"},
       {"one pass",
        "y = com.microsoft.QLinearMul(bytes, fine, middle, bytes, fine, middle, fine, middle)",
        "Map"}});
}

TEST(FoldConvolutionPadding, TakesZeroPointsAroundBytes) {
  expect_layer("[b,4,6,6]", "[5,4,3,3]",
               {{"QDQ",
                 "p = Pad(d, around) q = QuantizeLinear(p, fine, middle) e = DequantizeLinear(q, "
                 "fine, middle) y = Conv(e, k)",
                 kOneQuantizedConv},
                {"another byte",
                 "p = Pad(bytes, around) e = DequantizeLinear(p, fine, middle) y = Conv(e, k)",
                 "QuantizeLinear Pad Transpose QuantizedConv Transpose"}});
}

TEST(ElementChains, LookUpFunctionsOfOneByte) {
  on_every_simd_target([] {
    expect_layer("[b,999]", "[1,1]",
                 {{"each value",
                   "t = Transpose(d) a = Mul(t, t) s = Sub(t, a) y = QuantizeLinear(s, fine, off)",
                   "QuantizeLinear Transpose Map"}});
  });
}

}  // namespace
}  // namespace troupe::core
