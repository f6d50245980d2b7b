#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(ShapeOperator, GivesSizesAsElements) {
  expect_inferred({
      {"all", "Shape", {"f32[n,?,3]"}, "i64[3]{n,?,3}"},
      {"clamped", "Shape start=-9 end=-1", {"f32[n,3]"}, "i64[1]{n}"},
      {"crossed", "Shape start=2 end=1", {"f32[n,3]"}, "i64[0]{}"},
      {"unknown rank", "Shape", {"f32[...]"}, "i64[?]"},
      {"product", "Size", {"f32[n,3]"}, "i64[]{3*n}"},
  });
}

TEST(Reshape, WorksOutWhatItIsNotTold) {
  expect_inferred({
      {"the rest", "Reshape", {"f32[n,m,8]", "i64[3]{n,-1,4}"}, "f32[n,2*m,4]"},
      {"copied", "Reshape", {"f32[n,6]", "i64[3]{0,2,3}"}, "f32[n,2,3]"},
      {"either may be 0, and copy", "Reshape", {"f32[n,m]", "i64[2]{m,n}"}, "f32[?,?]"},
      {"a copy would be 0 too", "Reshape", {"f32[n,m,4]", "i64[3]{n,m,4}"}, "f32[n,m,4]"},
      {"the count decides", "Reshape", {"f32[n,m,4]", "i64[2]{?,2}"}, "f32[2*m*n,2]"},
      {"k may be 0, and copy", "Reshape", {"f32[n,m]", "i64[2]{k,m}"}, "f32[?,m]"},
      {"empty, so k may copy", "Reshape", {"f32[3,0]", "i64[2]{k,0}"}, "f32[?,0]"},
      {"0 is 0", "Reshape allowzero=1", {"f32[n,m]", "i64[2]{k,m}"}, "f32[k,m]"},
      {"only the rank", "Reshape", {"f32[4]", "i64[2]"}, "f32[?,?]"},
      {"elements stay", "Reshape", {"i64[]{n}", "i64[1]{-1}"}, "i64[1]{n}"},
      {"too many", "Reshape", {"f32[6]", "i64[1]{7}"}, "[6] cannot be reshaped to [7]"},
      {"no divisor", "Reshape", {"f32[6]", "i64[2]{4,-1}"}, "[6] cannot be reshaped to [4,-1]"},
      {"any size fits",
       "Reshape",
       {"f32[0,2]", "i64[2]{0,-1}"},
       "[0,2] cannot be reshaped to [0,-1]"},
      {"overflow",
       "Reshape",
       {"f32[6]", "i64[3]{4294967296,4294967296,-1}"},
       "[6] cannot be reshaped to [4294967296,4294967296,-1]"},
      {"two open",
       "Reshape",
       {"f32[6]", "i64[2]{-1,-1}"},
       "the shape [-1,-1] may have one -1, and no other negative size"},
      {"nothing to copy",
       "Reshape",
       {"f32[6]", "i64[2]{6,0}"},
       "a 0 on axis 1 has no size to copy from [6]"},
  });
}

TEST(Views, AddAndRemoveAxes) {
  expect_inferred({
      {"flat", "Flatten axis=-1", {"f32[n,2,3]"}, "f32[2*n,3]"},
      {"at the end", "Flatten axis=1", {"f32[n]"}, "f32[n,1]"},
      {"listed", "Squeeze", {"f32[n,1,m]", "i64[1]{-2}"}, "f32[n,m]"},
      {"all ones", "Squeeze", {"f32[1,2,1]"}, "f32[2]"},
      {"n may be 1", "Squeeze", {"f32[n,1]"}, "f32[...]"},
      {"not one", "Squeeze-11 axes=[0]", {"f32[2]"}, "axis 0 of [2] is not of size 1"},
      {"unsorted", "Unsqueeze", {"f32[n]", "i64[2]{-1,0}"}, "f32[1,n,1]"},
      {"twice", "Unsqueeze", {"f32[n]", "i64[2]{0,-3}"}, "axis -3 is given twice"},
  });
}

TEST(Generators, InferTheirLengths) {
  expect_inferred({
      {"symbols", "ConstantOfShape", {"i64[2]{n,2}"}, "f32[n,2]"},
      {"negative", "ConstantOfShape", {"i64[1]{-2}"}, "its output would have the shape [-2]"},
      {"to n", "Range", {"i64[]{0}", "i64[]{n}", "i64[]{1}"}, "i64[n]"},
      {"may be empty", "Range", {"i64[]{m}", "i64[]{n}", "i64[]{1}"}, "i64[max(-m + n, 0)]"},
      {"down", "Range", {"i64[]{n}", "i64[]{0}", "i64[]{-1}"}, "i64[n]"},
      {"no step", "Range", {"i32[]{0}", "i32[]{5}", "i32[]{0}"}, "delta must not be 0"},
      {"depth", "OneHot axis=0", {"i64[m]", "i64[]{n}", "f32[2]"}, "f32[n,m]"},
  });
}

TEST(Generators, Compute) {
  expect_computed({
      {"scalar", "ConstantOfShape value=i8[1]{7}", {"i64[0]{}"}, "i8[]{7}"},
      {"down", "Range", {"i16[]{5}", "i16[]{0}", "i16[]{-2}"}, "i16[3]{5,3,1}"},
      {"empty", "Range", {"f32[]{5}", "f32[]{0}", "f32[]{1}"}, "f32[0]{}"},
      {"long step", "Range", {"i64[]{0}", "i64[]{9}", "i64[]{9223372036854775807}"}, "i64[1]{0}"},
      {"endless",
       "Range",
       {"f32[]{0}", "f32[]{inf}", "f32[]{1}"},
       "the size of shape [9223372036854775807] overflows"},
      {"diagonal", "EyeLike k=-1 dtype=9", {"f32[2,2]{5,5,5,5}"}, "bool[2,2]{0,0,1,0}"},
      {"out of range", "OneHot", {"i64[2]{-1,2}", "i64[]{2}", "str[2]{n,y}"}, "str[2,2]{n,y,n,n}"},
      {"old", "OneHot-9", {"f32[1]{-1}", "f32[]{2}", "i8[2]{0,1}"}, "i8[1,2]{0,0}"},
      {"list", "Constant value_ints=[1,2]", {}, "i64[2]{1,2}"},
  });
}

}  // namespace
}  // namespace troupe::core
