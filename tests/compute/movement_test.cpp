#include <numeric>

#include "compute/kernel.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kToTheEnd = "i64[1]{9223372036854775807}";
constexpr std::string_view kToTheStart = "i64[1]{-9223372036854775808}";

TEST(Movement, KeepsSymbols) {
  expect_inferred({
      {"reversed", "Transpose", {"f32[n,m,2]"}, "f32[2,m,n]"},
      {"cache", "Concat axis=-2", {"f32[?,past,8]", "f32[b,s,8]"}, "f32[b,past + s,8]"},
      {"one rank known", "Concat axis=0", {"f32[...]", "f32[2,3]"}, "f32[?,3]"},
      {"uneven", "Split:2 num_outputs=2", {"f32[5]"}, "f32[3] f32[2]"},
      {"listed", "Split:2", {"f32[?]", "i64[2]{n,2}"}, "f32[n] f32[2]"},
      {"whole", "Slice", {"f32[n]", "i64[1]{0}", kToTheEnd}, "f32[n]"},
      {"table", "Slice", {"f32[512]", "i64[1]{0}", "i64[1]{n}"}, "f32[min(512, n)]"},
      {"last", "Slice", {"f32[n]", "i64[1]{-1}", kToTheEnd}, "f32[min(1, n)]"},
      {"backwards", "Slice", {"f32[4]", "i64[1]{-1}", kToTheStart, "none", "i64[1]{-1}"}, "f32[4]"},
      {"end unknown", "Slice", {"f32[n,4]", "i64[1]{0}", "i64[1]", "i64[1]{1}"}, "f32[n,?]"},
      {"grown", "Expand", {"f32[m,1]", "i64[3]{n,1,k}"}, "f32[n,m,k]"},
      {"repeated", "Tile", {"f32[n,2]", "i64[2]{3,m}"}, "f32[3*n,2*m]"},
      {"padded", "Pad", {"f32[n,2]", "i64[2]{1,m}", "none", "i64[1]{0}"}, "f32[m + n + 1,2]"},
      {"embedding", "Gather", {"f32[9,4]", "i64[b,s]"}, "f32[b,s,4]"},
      {"tuples", "GatherND batch_dims=1", {"f32[b,5,4]", "i64[?,s,1]"}, "f32[b,s,4]"},
      {"data decides", "NonZero", {"f32[n,2]"}, "i64[2,?]"},
  });
}

TEST(Movement, MovesSizes) {
  expect_inferred({
      {"one", "Gather", {"i64[3]{n,m,4}", "i64[]{-2}"}, "i64[]{m}"},
      {"a constant", "Gather", {"i64[3]{n,m,4}", "i64[]{2}"}, "i64[]{4}"},
      {"some", "Slice", {"i64[3]{n,m,4}", "i64[1]{-2}", kToTheEnd}, "i64[2]{m,4}"},
      {"joined",
       "Concat axis=0",
       {"i64[1]{n}", "i64[1]", "i64[0]{}", "i64[1]{2}"},
       "i64[3]{n,?,2}"},
      {"parted", "Split:2", {"i32[2]{n,3}"}, "i32[1]{n} i32[1]{3}"},
      {"pads", "Transpose", {"i64[2,2]{0,n,0,m}"}, "i64[2,2]{0,0,n,m}"},
      {"repeated", "Expand", {"i64[]{n}", "i64[1]{2}"}, "i64[2]{n,n}"},
  });
}

TEST(Movement, RefusesShapesThatDoNotFit) {
  expect_inferred({
      {"axes", "Transpose perm=[1,0]", {"f32[2]"}, "the input must have rank 2, not the shape [2]"},
      {"ranks",
       "Concat axis=0",
       {"f32[2]", "f32[2,1]"},
       "shapes [2] and [2,1] cannot be joined along axis 0"},
      {"odd", "Split-13:2", {"f32[5]"}, "the sizes of the parts add up to 4, not 5"},
      {"negative", "Split:2", {"f32[2]", "i64[2]{-1,3}"}, "a part of 2 cannot have the size -1"},
      {"step",
       "Slice",
       {"f32[2]", "i64[1]{0}", "i64[1]{1}", "none", "i64[1]{0}"},
       "a step must not be 0"},
      {"negative", "Expand", {"f32[1]", "i64[1]{-1}"}, "the shape [-1] has a negative element"},
      {"block", "DepthToSpace blocksize=2", {"f32[1,6,1,1]"}, "the size 6 does not divide by 4"},
      {"beyond",
       "GatherElements",
       {"f32[2,2]", "i64[1,3]"},
       "indices [1,3] reach beyond data [2,2] on axis 1"},
      {"updates",
       "ScatterND",
       {"f32[4,2]", "i64[3,1]", "f32[3]"},
       "updates must have the shape [3,2], not [3]"},
  });
}

TEST(Movement, ChecksIndices) {
  constexpr std::string_view kBeyond = "index 2 is out of range for an axis of size 2";
  expect_computed({
      {"gather", "Gather", {"f32[2]{1,2}", "i32[1]{2}"}, kBeyond},
      {"no table",
       "Gather",
       {"f32[0]{}", "i64[]{0}"},
       "index 0 is out of range for an axis of size 0"},
      {"elements", "GatherElements", {"f32[2]{1,2}", "i64[1]{2}"}, kBeyond},
      {"tuples", "ScatterND", {"f32[2]{1,2}", "i64[1,1]{2}", "f32[1]{0}"}, kBeyond},
      {"condition", "Compress", {"f32[2]{1,2}", "bool[3]{0,0,1}"}, kBeyond},
      {"length",
       "ReverseSequence",
       {"f32[2,1]{1,2}", "i64[1]{3}"},
       "a sequence of 2 steps cannot have the length 3"},
      {"cache",
       "TensorScatter axis=1",
       {"i8[1,2]{0,0}", "i8[1,1]{1}", "i64[1]{2}"},
       "1 steps from index 2 do not fit a cache of 2"},
  });
}

TEST(Movement, Computes) {
  expect_computed({
      {"strings", "Transpose", {"str[2,2]{a,b,c,d}"}, "str[2,2]{a,c,b,d}"},
      {"strings", "Gather axis=1", {"str[2,2]{a,b,c,d}", "i64[2]{-1,0}"}, "str[2,2]{b,a,d,c}"},
      {"strings", "Trilu upper=0", {"str[2,2]{a,b,c,d}"}, "str[2,2]{a,,c,d}"},
      {"empty part", "Concat axis=1", {"i8[2,0]{}", "i8[2,1]{1,2}"}, "i8[2,1]{1,2}"},
      {"huge step",
       "Slice",
       {"i8[3]{1,2,3}", kToTheEnd, kToTheStart, "none", kToTheStart},
       "i8[1]{3}"},
      {"attributes", "Slice-1 starts=[1] ends=[-1]", {"i8[3]{1,2,3}"}, "i8[1]{2}"},
      {"many mirrors",
       "Pad mode=reflect",
       {"i8[3]{1,2,3}", "i64[2]{5,3}"},
       "i8[11]{2,1,2,3,2,1,2,3,2,1,2}"},
      {"many turns", "Pad mode=wrap", {"i8[2]{1,2}", "i64[2]{3,3}"}, "i8[8]{2,1,2,1,2,1,2,1}"},
      {"cropped first", "Pad mode=wrap", {"i8[3]{1,2,3}", "i64[2]{-1,2}"}, "i8[4]{2,3,2,3}"},
      {"all cropped", "Pad-2 pads=[-5,4] value=7.0", {"f32[2]{1,2}"}, "f32[1]{7}"},
      {"no edge",
       "Pad mode=edge",
       {"f32[0]{}", "i64[2]{1,0}"},
       "nothing is left of [0] to make a border from"},
      {"last wins", "ScatterElements", {"i8[2]{0,0}", "i64[2]{1,-1}", "i8[2]{3,4}"}, "i8[2]{0,4}"},
      {"narrow sum",
       "ScatterND reduction=add",
       {"f16[2]{1,1}", "i64[2,1]{0,0}", "f16[2]{2,3}"},
       "f16[2]{6,1}"},
      {"circular",
       "TensorScatter axis=1 mode=circular",
       {"i8[1,3]{0,0,0}", "i8[1,2]{1,2}", "i64[1]{5}"},
       "i8[1,3]{2,0,1}"},
      {"scalar", "NonZero", {"f32[]{3}"}, "i64[0,1]{}"},
      {"none", "Compress axis=0", {"f32[2,1]{1,2}", "bool[1]{0}"}, "f32[0,1]{}"},
  });
}

TEST(Concat, AppendsToMemoryThatHoldsItsFirstInput) {
  Value whole = Tensor::of<int64_t>({1, 6}, {1, 2, 3, 4, 5, 0});
  Value first = whole.tensor().view(0, {1, 5});
  Value second = Tensor::of<int64_t>({1, 1}, {6});
  Value* const inputs[] = {&first, &second};
  Value* const outputs[] = {&whole};
  Kernel(parse_operation("Concat axis=1")).op().run(Inputs(inputs), Outputs(outputs));
  EXPECT_EQ(show(whole), "i64[1,6]{1,2,3,4,5,6}");
}

TEST(Strided, TransposesTilesAndTheirEdgesForEachElementSize) {
  constexpr int64_t kBatches = 2;
  for (const auto& [rows, columns] : {std::pair{3, 200}, {200, 3}, {83, 131}, {64, 64}}) {
    Tensor x(kInt64, {kBatches, rows, columns});
    Tensor want(kInt64, {kBatches, columns, rows});
    std::iota(x.mutable_data<int64_t>(), x.mutable_data<int64_t>() + x.size(), 0);
    for (int64_t i = 0; i < x.size(); ++i)
      want.mutable_data<int64_t>()[i] =
          (i / (rows * columns) * rows + i % rows) * columns + i / rows % columns;
    for (ElementType type : {kUint8, kInt16, kInt32, kInt64, kString})
      EXPECT_TRUE(transposed(converted(x, type), {0, 2, 1}) == converted(want, type))
          << to_string(converted(x, type));
  }
}

}  // namespace
}  // namespace troupe::core
