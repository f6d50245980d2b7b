#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

// `c` is a convolution of x, and has its shape.
constexpr GraphHead kImageGraph = {R"(
      (float[b,4,6,4] x, float[b,4,6,4] other, float[b,4,1,1] gate, float[4,4,1,1] varying,
       float[b,4,9] line, float[b,16,24,24] large,
       float[4,4,3,3] w, float[4,4,1,1] w1, float[4,8,1,1] w8, float[4,2,1,1] wgroup,
       float[4,1,3,3] wdepth, float[8,1,3,3] wtwice, float[4,4,3] wline, float[16,16,3,3] wlarge,
       float[4] wb, float[4] wc, float[4,1,1] wchannel) => (y)
      <float zero = {0}, float one = {1}, float six = {6}, float[4] variance = {1,2,3,4},
       int64[8] around = {0,0,1,2,0,0,0,1}, int64[8] crop = {0,0,-1,0,0,0,0,0},
       float[4] twice = {1,1,2,2}, int64[2] spatial = {-1,-2}, int64[1] height = {2},
       int64[1] first = {0}, int64[1] last = {-1}> {
        c = Conv<pads=[1,1,1,1]>(x, w, wb)
      )"};

constexpr std::string_view kOnePackedConv = "Transpose PackedConv Transpose";

TEST(PackConvolution, TakesConstantFiltersThatFillTheVectors) {
  kImageGraph.expect_rewrites({
      {"depthwise", "y = Conv<group=4>(x, wdepth)", kOnePackedConv},
      {"one axis", "y = Conv<strides=[2]>(line, wline)", kOnePackedConv},
      {"Winograd", "s = Div(wlarge, six) y = Conv(large, s)", kOnePackedConv},
      {"transposed", "y = ConvTranspose<strides=[2,2]>(x, w, wb)",
       "Transpose PackedConvTranspose Transpose"},
      {"transposed, with gaps", "y = ConvTranspose<strides=[2,2]>(x, w1)", "ConvTranspose"},
      {"small groups", "y = Conv<group=2>(x, wgroup)", kOnePackedConv},
      {"two filters for each channel", "y = Conv<group=4>(x, wtwice)", "Conv"},
      {"filters that vary", "y = Conv(x, varying)", "Conv"},
  });
}

TEST(PackConvolution, AgreesWithThePlainOneOnEveryProcessor) {
  constexpr std::string_view kCases[][3] = {
      {"[b,20,5,17]", "[20,2,3,3]", "<group=10, pads=[1,1,1,1]>"},
      {"[b,24,5,16]", "[24,8,3,3]", "<group=3, pads=[1,1,1,1], strides=[2,2]>"},
      {"[b,32,4,9]", "[32,16,1,5]", "<group=2>"},
      {"[b,19,6,33]", "[19,1,5,5]", "<group=19, pads=[4,4,4,4], dilations=[2,2]>"},
      {"[b,16,7,8]", "[16,1,3,3]", "<group=16, pads=[3,9,3,3], dilations=[3,3]>"},
      {"[1,16,18,19]", "[21,16,3,3]", "<pads=[1,1,1,1]>"},
      {"[b,3,401]", "[9,3,3]", "<strides=[2]>"},
      {"[b,6,70]", "[18,3,9]", "<group=2, pads=[12,4]>"}};
  on_every_simd_target([&] {
    for (const auto& [x, w, attributes] : kCases)
      EXPECT_EQ(
          operators_after_rewrites(fmt::format("(float{} x, float{} w) => (y) <float eight = "
                                               "{{8}}> {{ s = Div(w, eight) y = Conv{}(x, s) }}",
                                               x, w, attributes)),
          kOnePackedConv)
          << w;
  });
}

TEST(KeepChannelsLast, TakesShufflesNormsAndResizesBetweenConvolutions) {
  constexpr GraphHead kHead = {R"(
      (float[2,6,9,11] x, float[6,6,1,1] w, float[6] wb) => (y)
      <int64[5] groups = {0,2,3,9,11}, int64[4] whole = {0,6,9,11}, float[4] twice = {1,1,2,2},
       float zero = {0}, float three = {3}, float six = {6}> { c = Conv(x, w) y = Conv(e, w))"};
  kHead.expect_rewrites({
      {"a shuffle",
       "g = Reshape(c, groups) t = Transpose<perm=[0,2,1,3,4]>(g) e = Reshape(t, whole)",
       "Transpose PackedConv Reshape Transpose Reshape PackedConv Transpose"},
      {"a norm", "e = InstanceNormalization(c, wb, wb)",
       "Transpose PackedConv ChannelsLastInstanceNormalization PackedConv Transpose"},
      {"enlarged", "e = Resize(c, , twice)", "Transpose PackedConv Resize PackedConv Transpose"},
      {"HardSwish, spelled out",
       "a = Add(c, three) r = Clip(a, zero, six) m = Mul(c, r) e = Div(m, six)",
       "Transpose PackedConv PackedConv Transpose"},
  });
}

TEST(FuseExpansion, TakesWideImagesThatWouldLeaveTheCache) {
  constexpr GraphHead kHead = {R"(
      (float[2,2,131,50] x, float[2,2,9,9] small, float[40,2,1,1] w, float[40] wb, float[40,1,3,3] wdepth) => (y)
      { c = Conv(x, w, wb) r = Relu(c))"};
  constexpr std::string_view kFused = "Transpose ExpandedConv Transpose";
  kHead.expect_rewrites({
      {"padded", "y = Conv<group=40, pads=[1,1,1,1]>(r, wdepth, wb)", kFused},
      {"rows are skipped", "y = Conv<group=40, strides=[4,2], pads=[9,0,9,0]>(r, wdepth)", kFused},
      {"dilated", "y = Conv<group=40, dilations=[3,1]>(r, wdepth)", kFused},
      {"small", "s = Conv(small, w) y = Conv<group=40>(s, wdepth)",
       "Transpose PackedConv PackedConv Transpose"},
  });
}

TEST(WidenConvolutions, CastsOnlyAtTheEnds) {
  constexpr GraphHead kHead = {
      "(float16[b,4,6,6] x, float16[4,4,1,1] w, float16[4] wb) => (y) { c = Conv(x, w, wb)"};
  kHead.expect_rewrites({
      {"a block", "r = Relu(c) d = Conv(r, w) a = Add(d, r) y = MaxPool<kernel_shape=[2,2]>(a)",
       "Cast Transpose PackedConv ResidualConv ChannelsLastMaxPool Cast Transpose"},
      {"a step", "y = Sign(c)", "Cast Transpose PackedConv Cast Cast Sign Cast Transpose"},
  });
}

TEST(FoldConvolutionPadding, TakesOnlyAddedZeros) {
  kImageGraph.expect_rewrites({
      {"zeros", "p = Pad(x, around, zero) y = Conv<pads=[1,0,1,0]>(p, w)", kOnePackedConv},
      {"ones", "p = Pad(x, around, one) y = Conv(p, w)", "Pad Transpose PackedConv Transpose"},
      {"edges", R"(p = Pad<mode="edge">(x, around) y = Conv(p, w))",
       "Pad Transpose PackedConv Transpose"},
      {"a crop", "p = Pad(x, crop) y = Conv(p, w)", "Pad Transpose PackedConv Transpose"},
  });
}

TEST(FuseConvolutionScaling, TakesConstantsThatRunAlongTheChannels) {
  kImageGraph.expect_rewrites({
      {"batch norm", "y = BatchNormalization(c, wb, wc, wb, variance)", kOnePackedConv},
      {"a factor and a shift", "m = Mul(wchannel, c) y = Add(m, wchannel)", kOnePackedConv},
      {"the other order", "a = Add(c, wchannel) y = Mul(a, six)",
       "Transpose PackedConv Mul Transpose"},
      {"transposed", "t = ConvTranspose(x, w) y = Mul(t, wchannel)",
       "Transpose PackedConvTranspose Transpose"},
      {"along the width", "y = Mul(c, wb)", "Transpose PackedConv Mul Transpose"},
      {"another reader", "n = BatchNormalization(c, wb, wc, wb, variance) y = Sub(n, c)",
       "Transpose PackedConv ChannelsLastBatchNormalization Sub Transpose"},
  });
}

TEST(KeepChannelsLast, LeavesTransposesOnlyAtTheEnds) {
  kImageGraph.expect_rewrites({
      {"two in a row", "y = Conv(c, w1)", "Transpose PackedConv PackedConv Transpose"},
      {"one axis", "a = Conv<pads=[1,1]>(line, wline) s = Sub(a, line) y = Conv(s, wline)",
       "Transpose PackedConv Sub PackedConv Transpose"},
      {"a pool", "p = MaxPool<kernel_shape=[2,3]>(c) y = Conv(p, w1)",
       "Transpose PackedConv ChannelsLastMaxPool PackedConv Transpose"},
      {"a gate", "y = Mul(c, gate)", "Transpose PackedConv Reshape Mul Transpose"},
      {"resized", R"(y = Resize<mode="linear">(c, , twice))",
       "Transpose PackedConv Transpose Resize"},
      {"split and joined",
       "p, q = Split<axis=1, num_outputs=2>(c) j = Concat<axis=-3>(q, x, p) y = Conv(j, w8)",
       "Transpose PackedConv Split Concat PackedConv Transpose"},
      {"mirrored", R"(p = Pad<mode="reflect">(c, around) y = Conv(p, w))",
       "Transpose PackedConv Pad PackedConv Transpose"},
      {"sliced", "s = Slice(c, first, height, last) y = Conv(s, w1)",
       "Transpose PackedConv Slice PackedConv Transpose"},
      {"global pool", "y = GlobalAveragePool(c)", "Transpose PackedConv ReduceMean Reshape"},
      {"no spatial axis is left", "y = ReduceMean<keepdims=0>(c, spatial)",
       "Transpose PackedConv ReduceMean"},
      {"one is left", "y = ReduceMean<keepdims=0>(c, height)",
       "Transpose PackedConv Transpose ReduceMean"},
      {"the model's own Transpose", "y = Transpose<perm=[0,2,3,1]>(c)", "Transpose PackedConv"},
      {"a planar operand", "y = Sub(c, other)", "Transpose PackedConv Transpose Sub"},
  });
}

TEST(FuseConvolutionEpilogue, TakesAResidualAndThenAnActivation) {
  kImageGraph.expect_rewrites({
      {"both", "a = Add(x, c) y = Relu(a)", "Transpose ResidualConv Transpose"},
      {"the other order", "a = Relu(c) y = Add(a, x)", "Transpose PackedConv Add Transpose"},
      {"broadcast", "y = Add(c, gate)", "Transpose PackedConv Reshape Add Transpose"},
      {"itself", "y = Add(c, c)", "Transpose PackedConv Add Transpose"},
      {"ReLU6", "y = Clip(c, zero, six)", kOnePackedConv},
      {"other bounds", "y = Clip(c, zero, one)", "Transpose PackedConv Clip Transpose"},
      {"SiLU", "s = Sigmoid(c) y = Mul(c, s)", kOnePackedConv},
  });
}

}  // namespace
}  // namespace troupe::core
