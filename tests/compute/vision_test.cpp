#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(Conv, InfersShapesAndRefusesWhatCannotWork) {
  expect_inferred({
      {"symbols survive", "Conv pads=[1,1,1,1]", {"f32[n,3,h,w]", "f32[8,3,3,3]"}, "f32[n,8,h,w]"},
      {"stride and dilation", "Conv strides=[2] dilations=[3]", {"f16[1,2,20]", "f16[4,2,3]"}, "f16[1,4,7]"},
      {"same", "Conv auto_pad=SAME_LOWER strides=[2]", {"f32[1,1,7]", "f32[1,1,4]"}, "f32[1,1,4]"},
      {"the filters give the rank", "Conv", {"f32[...]", "f32[8,3,1]"}, "f32[?,8,?]"},
      {"channels", "Conv group=2", {"f32[1,3,5]", "f32[4,2,1]"}, "X [1,3,5] has 3 channels, but W [4,2,1] with group 2 takes 4"},
      {"groups", "Conv group=2", {"f32[1,4,5]", "f32[3,2,1]"}, "the filters of W [3,2,1] do not divide into 2 groups"},
      {"bias", "Conv", {"f32[1,1,5]", "f32[3,1,1]", "f32[2]"}, "B [2] does not hold one value for each of 3 channels"},
      {"types", "Conv", {"f32[1,1,5]", "f64[3,1,1]"}, "input 1 is float64, but input 0 is float32"},
      {"too small", "Conv", {"f32[1,1,2]", "f32[1,1,5]"}, "the kernel [5] does not fit into the padded image [2]"},
      {"kernel_shape", "Conv kernel_shape=[2]", {"f32[1,1,9]", "f32[1,1,5]"}, "kernel_shape [2] does not match W [1,1,5]"},
      {"pads", "Conv pads=[1]", {"f32[1,1,9]", "f32[1,1,5]"}, "pads has 1 entries for 1 spatial axes"},
      {"stride", "Conv strides=[0]", {"f32[1,1,9]", "f32[1,1,5]"}, "strides holds 0, which is not between 1 and 1073741824"},
      {"transposed", "ConvTranspose strides=[2] pads=[1,1] group=2", {"f32[n,4,5]", "f32[4,3,4]"}, "f32[n,6,10]"},
      {"offsets", "DeformConv", {"f32[1,1,3,3]", "f32[1,1,2,2]", "f32[1,4,2,2]"}, "offset is [1,4,2,2], not [1,8,2,2]"},
      {"state", "CausalConvWithState:2", {"f32[b,8,t]", "f32[8,1,4]"}, "f32[b,8,t] f32[b,8,3]"},
  });
}

TEST(Conv, Computes) {
  expect_computed({
      {"padding and bias", "Conv pads=[1,1]", {"f32[1,1,3]{1,2,3}", "f32[1,1,2]{1,10}", "f32[1]{100}"}, "f32[1,1,4]{110,121,132,103}"},
      {"groups in float64", "Conv group=2", {"f64[1,2,2]{1,2,3,4}", "f64[2,1,2]{1,1,1,-1}"}, "f64[1,2,1]{3,-1}"},
      {"four axes", "Conv", {"f32[1,1,2,1,1,2]{1,2,3,4}", "f32[1,1,2,1,1,1]{1,10}"}, "f32[1,1,1,1,1,2]{31,42}"},
      {"no channels", "Conv", {"f32[1,0,2]{}", "f32[1,0,1]{}", "f32[1]{7}"}, "f32[1,1,2]{7,7}"},
      {"overlaps add", "ConvTranspose strides=[2]", {"f32[1,1,2]{1,10}", "f32[1,1,3]{1,2,3}"}, "f32[1,1,5]{1,2,13,20,30}"},
      {"gaps get the bias", "ConvTranspose strides=[2] output_padding=[1]", {"f64[1,1,2]{1,2}", "f64[1,1,1]{3}", "f64[1]{1}"}, "f64[1,1,4]{4,1,7,1}"},
      {"between elements, and outside", "DeformConv", {"f32[1,1,3]{2,4,8}", "f32[1,1,1]{1}", "f32[1,1,3]{0.5,-9,0.5}"}, "f32[1,1,3]{3,0,4}"},
      {"blocks of integers", "Col2Im", {"i32[1,2,2]{1,2,10,20}", "i64[1]{3}", "i64[1]{2}"}, "i32[1,1,3]{1,12,20}"},
      {"too few blocks", "Col2Im", {"f32[1,2,1]{1,2}", "i64[1]{3}", "i64[1]{2}"}, "input [1,2,1] does not hold 2 blocks of [2]"},
      {"the past comes first", "CausalConvWithState:2", {"f32[1,1,3]{1,2,3}", "f32[1,1,2]{10,1}", "none", "f32[1,1,1]{5}"}, "f32[1,1,3]{51,12,23} f32[1,1,1]{3}"},
  });
}

TEST(Pool, InfersShapes) {
  expect_inferred({
      {"rounds up", "MaxPool:2 kernel_shape=[2] strides=[2] ceil_mode=1", {"u8[n,c,5]"}, "u8[n,c,3] i64[n,c,3]"},
      {"no window starts in the padding", "AveragePool kernel_shape=[1] strides=[2] ceil_mode=1", {"f32[1,1,4]"}, "f32[1,1,2]"},
      {"the kernel gives the rank", "LpPool kernel_shape=[2,2]", {"f32[...]"}, "f32[?,?,?,?]"},
      {"rank", "MaxPool kernel_shape=[2,2]", {"f32[1,1,4]"}, "X [1,1,4] does not have 4 axes"},
      {"global", "GlobalAveragePool", {"f32[n,8,h,w]"}, "f32[n,8,1,1]"},
      {"channels last", "troupe.ChannelsLastMaxPool kernel_shape=[3]", {"f32[n,9,8]"}, "f32[n,7,8]"},
  });
}

TEST(Pool, Computes) {
  expect_computed({
      {"padding never wins", "MaxPool kernel_shape=[2] pads=[1,1]", {"i8[1,1,2]{-5,-128}"}, "i8[1,1,3]{-5,-5,-128}"},
      {"the first of equals, counted through planes", "MaxPool:2 kernel_shape=[2]", {"f32[1,2,2]{3,3,1,2}"}, "f32[1,2,1]{3,2} i64[1,2,1]{0,3}"},
      {"column-major", "MaxPool:2 kernel_shape=[2,3] storage_order=1", {"f64[1,1,2,3]{0,9,0,0,0,0}"}, "f64[1,1,1,1]{9} i64[1,1,1,1]{2}"},
      {"padding left out", "AveragePool kernel_shape=[2] pads=[1,0]", {"f32[1,1,2]{2,4}"}, "f32[1,1,2]{2,3}"},
      {"padding counts, overhang does not", "AveragePool kernel_shape=[2] strides=[2] pads=[1,0] ceil_mode=1 count_include_pad=1", {"f32[1,1,4]{2,4,6,8}"}, "f32[1,1,3]{1,5,8}"},
      {"channels last", "troupe.ChannelsLastAveragePool kernel_shape=[2]", {"f32[1,2,2]{1,10,3,30}"}, "f32[1,1,2]{2,20}"},
      {"norm", "LpPool kernel_shape=[2]", {"f32[1,1,2]{3,-4}"}, "f32[1,1,1]{5}"},
      {"global norm", "GlobalLpPool p=1", {"f32[1,2,2]{3,-4,1,1}"}, "f32[1,2,1]{7,2}"},
      {"indices through output_shape", "MaxUnpool kernel_shape=[2] strides=[2]", {"f32[1,2,1]{5,6}", "i64[1,2,1]{1,3}", "i64[3]{1,2,3}"}, "f32[1,2,3]{0,5,0,6,0,0}"},
      {"indices through the default shape", "MaxUnpool kernel_shape=[2] strides=[2]", {"f32[1,2,1]{5,6}", "i64[1,2,1]{1,2}", "i64[3]{1,2,3}"}, "f32[1,2,3]{0,5,0,6,0,0}"},
      {"index outside", "MaxUnpool kernel_shape=[2]", {"f32[1,1,1]{5}", "i64[1,1,1]{2}"}, "index 2 is outside the output [1,1,2]"},
  });
}

TEST(ChannelNormalization, Computes) {
  expect_computed({
      {"stored statistics", "BatchNormalization epsilon=0.0", {"f32[1,2,2]{1,3,1,3}", "f32[2]{1,2}", "f32[2]{0,10}", "f64[2]{1,0}", "f64[2]{4,1}"}, "f32[1,2,2]{0,1,12,16}"},
      {"training", "BatchNormalization:3 training_mode=1 epsilon=0.0 momentum=0.5", {"f32[2,1]{1,5}", "f32[1]{1}", "f32[1]{0}", "f32[1]{1}", "f32[1]{2}"}, "f32[2,1]{-1,1} f32[1]{2} f32[1]{3}"},
      {"for each element", "BatchNormalization-7 spatial=0 epsilon=0.0", {"f32[1,1,2]{1,1}", "f32[1,2]{2,3}", "f32[1,2]{0,0}", "f32[1,2]{0,0}", "f32[1,2]{1,1}"}, "f32[1,1,2]{2,3}"},
      {"too few", "BatchNormalization", {"f32[1,2]{1,1}", "f32[1]{1}", "f32[1]{1}", "f32[1]{1}", "f32[1]{1}"}, "scale is [1], not [2]"},
      {"an even size reaches forward", "LRN size=2 alpha=2.0 beta=1.0 bias=0.0", {"f32[1,2,1]{1,2}"}, "f32[1,2,1]{0.2,0.5}"},
  });
}

TEST(Resize, InfersShapes) {
  expect_inferred({
      {"whole scales keep symbols", "Resize", {"f32[n,4]", "none", "f32[2]{1,2}"}, "f32[n,8]"},
      {"others do not", "Resize", {"f32[n,10]", "none", "f32[2]{1.5,0.7}"}, "f32[?,7]"},
      {"symbolic sizes", "Resize axes=[-1]", {"f32[n,4]", "none", "none", "i64[1]{w}"}, "f32[n,w]"},
      {"aspect ratio", "Resize keep_aspect_ratio_policy=not_larger", {"f32[2,4]", "none", "none", "i64[2]{6,6}"}, "f32[3,6]"},
      {"neither", "Resize", {"f32[2]", "f32[0]", "f32[0]"}, "it needs either scales or sizes"},
      {"scale", "Resize", {"f32[2]", "none", "f32[1]{0}"}, "the scale 0 is out of range"},
      {"from nothing", "Resize", {"f32[0]", "none", "none", "i64[1]{2}"}, "the empty X [0] cannot be resized to [2]"},
  });
}

TEST(Resize, Computes) {
  expect_computed({
      {"strings", "Resize", {"str[2]{a,b}", "none", "f32[1]{2}"}, "str[4]{a,a,b,b}"},
      {"linear", "Resize mode=linear", {"f64[2]{0,4}", "none", "f32[1]{2}"}, "f64[4]{0,1,3,4}"},
      {"integers round and saturate", "Resize mode=cubic", {"u8[2]{0,255}", "none", "f32[1]{2}"}, "u8[4]{0,58,197,255}"},
      {"antialias", "Resize mode=linear antialias=1 exclude_outside=1", {"f32[2]{2,4}", "none", "none", "i64[1]{1}"}, "f32[1]{3}"},
      {"outside the crop", "Resize mode=linear coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=9.0", {"f32[2]{0,4}", "f32[2]{0.5,1.5}", "none", "i64[1]{3}"}, "f32[3]{2,4,9}"},
      {"opset 10", "Resize-10 mode=linear", {"f32[2]{0,4}", "f32[1]{2}"}, "f32[4]{0,2,4,4}"},
      {"scales as an attribute", "Upsample-7 scales=[1.5]", {"i32[2]{1,2}"}, "i32[3]{1,1,2}"},
  });
}

TEST(GridSample, Computes) {
  expect_computed({
      {"zeros", "GridSample align_corners=1", {"f32[1,1,2]{2,4}", "f32[1,3,1]{0,2,1e30}"}, "f32[1,1,3]{3,2,0}"},
      {"border", "GridSample padding_mode=border mode=nearest", {"i32[1,1,2]{2,4}", "f32[1,2,1]{-9,9}"}, "i32[1,1,2]{2,4}"},
      {"one element reflects to itself", "GridSample padding_mode=reflection align_corners=1", {"f64[1,1,1]{7}", "f32[1,1,1]{5}"}, "f64[1,1,1]{7}"},
      {"coordinates", "GridSample", {"f32[1,1,2]{2,4}", "f32[1,1,2]{0,0}"}, "grid [1,1,2] does not suit X [1,1,2]"},
      {"affine", "AffineGrid", {"f32[1,2,3]{2,0,1,0,1,5}", "i64[4]{1,3,1,2}"}, "f32[1,1,2,2]{0,5,2,5}"},
  });
}

TEST(Detection, Computes) {
  constexpr std::string_view kImage = "f32[1,1,2,2]{1,2,3,4}";
  constexpr std::string_view kBoxes = "f32[1,3,4]{0,0,2,2,0,0,2,1.9,5,5,6,6}";
  expect_computed({
      {"mean", "RoiAlign", {kImage, "f32[1,4]{0,0,2,2}", "i64[1]{0}"}, "f32[1,1,1,1]{2.5}"},
      {"a vast region is quick", "RoiAlign mode=max", {"f32[1,1,1,1]{0}", "f32[1,4]{-1e9,-1e9,1e9,1e9}", "i64[1]{0}"}, "f32[1,1,1,1]{0}"},
      {"batch index", "RoiAlign", {kImage, "f32[1,4]{0,0,2,2}", "i64[1]{1}"}, "the batch index 1 is outside X [1,1,2,2]"},
      {"bins outside are zero", "MaxRoiPool pooled_shape=[1,3]", {kImage, "f32[1,5]{0,0,0,2,1}"}, "f32[1,1,1,3]{3,4,0}"},
      {"overlap", "NonMaxSuppression", {kBoxes, "f32[1,1,3]{0.5,0.9,0.5}", "i64[]{9}", "f32[]{0.5}"}, "i64[2,3]{0,0,1,0,0,2}"},
      {"the lower index wins a tie", "NonMaxSuppression", {kBoxes, "f32[1,1,3]{1,1,1}", "i64[]{1}"}, "i64[1,3]{0,0,0}"},
      {"none by default", "NonMaxSuppression", {kBoxes, "f32[1,1,3]{1,1,1}"}, "i64[0,3]{}"},
  });
}

}  // namespace
}  // namespace troupe::core
