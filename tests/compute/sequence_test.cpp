#include "compute/kernel.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kOneAndTwo = "seq(i8[1]{1};i8[1]{2})";

TEST(Sequences, InferTheirItems) {
  expect_inferred({
      {"joined", "SequenceConstruct", {"f32[2,3]", "f32[4,3]"}, "seq<f32[?,3]>"},
      {"type",
       "SequenceInsert",
       {"seq<f32[2]>", "i8[2]"},
       "a sequence of float32 cannot hold a tensor of int8"},
      {"kind", "SequenceAt", {"f32[2]", "i64[]"}, "expected a sequence, got float32[2]"},
      {"item", "SequenceAt", {"seq<f32[n]>", "i64[]"}, "f32[n]"},
      {"rows", "SplitToSequence keepdims=0", {"f32[n,3]"}, "seq<f32[3]>"},
      {"last is shorter", "SplitToSequence", {"f32[5]", "i64[]{2}"}, "seq<f32[?]>"},
      {"stacked", "ConcatFromSequence axis=-1 new_axis=1", {"seq<f32[n]>"}, "f32[n,?]"},
      {"may be [0]", "troupe.Stack", {"seq<f32[2]>"}, "f32[...]"},
      {"may be [0,0,2]", "troupe.Stack shape=[-1,2]", {"seq<f32[n,2]>"}, "f32[?,?,2]"},
      {"told its sizes",
       "troupe.Stack shape=[-1,2] open_axes=[0] source_axes=[1]",
       {"seq<f32[n,2]>", "i8[3,n]"},
       "f32[?,n,2]"},
      {"no source",
       "troupe.Stack shape=[-1] open_axes=[0] source_axes=[0]",
       {"seq<f32[n]>"},
       "expected a tensor, got none"},
      {"certain", "troupe.CommonLength", {"i64[]{n}", "i64[]{n}"}, "i64[]{n}"},
      {"to be checked", "troupe.CommonLength", {"i64[]{n}", "i64[]{3}"}, "i64[]"},
  });
}

TEST(Sequences, Compute) {
  expect_computed({
      {"before the last",
       "SequenceInsert",
       {kOneAndTwo, "i8[]{3}", "i32[]{-1}"},
       "seq(i8[1]{1};i8[]{3};i8[1]{2})"},
      {"beyond",
       "SequenceInsert",
       {kOneAndTwo, "i8[]{3}", "i64[]{3}"},
       "position 3 is out of range for a sequence of 2"},
      {"last", "SequenceErase", {kOneAndTwo}, "seq(i8[1]{1})"},
      {"empty", "SequenceErase", {"seq()"}, "position -1 is out of range for a sequence of 0"},
      {"empty",
       "SequenceAt",
       {"seq()", "i64[]{0}"},
       "position 0 is out of range for a sequence of 0"},
      {"empty", "SequenceLength", {"seq()"}, "i64[]{0}"},
      {"empty", "ConcatFromSequence axis=0", {"seq()"}, "the sequence is empty"},
      {"parts", "SplitToSequence", {"i8[3]{1,2,3}", "i64[]{2}"}, "seq(i8[2]{1,2};i8[1]{3})"},
      {"no progress", "SplitToSequence", {"i8[1]{1}", "i64[]{0}"}, "parts cannot have the size 0"},
      {"ranks",
       "ConcatFromSequence axis=0",
       {"seq(i8[1]{1};i8[]{2})"},
       "shapes [1] and [] cannot be joined along axis 0"},
      {"types",
       "troupe.Stack",
       {"seq(i8[]{1};i64[]{2})"},
       "a sequence cannot hold both int8 and int64"},
      {"reversed",
       "troupe.Stack axis=-1 reverse=1",
       {"seq(i8[2]{1,2};i8[2]{3,4})"},
       "i8[2,2]{3,1,4,2}"},
      {"ragged",
       "troupe.Stack",
       {"seq(i8[1]{1};i8[]{2})"},
       "items of shapes [1] and [] cannot be stacked"},
      {"no trips", "troupe.Stack axis=1 type=7 shape=[3,-1]", {"seq()"}, "i64[3,0,0]{}"},
      {"no trips",
       "troupe.Stack type=7 shape=[-1] open_axes=[0] source_axes=[0]",
       {"seq()", "i8[2]{5,6}"},
       "i64[0,2]{}"},
      {"lengths",
       "troupe.CommonLength",
       {"i64[]{2}", "i64[]{3}"},
       "the scanned inputs differ in length: 2 and 3"},
  });
}

TEST(Sequences, GrowInPlaceWhereNothingElseReadsThem) {
  const Kernel insert(parse_operation("SequenceInsert"));
  for (const bool is_dying : {false, true}) {
    Value sequence = parse_value(kOneAndTwo);
    Value item = parse_value("i8[]{3}");
    Value grown;
    const void* before = sequence.identity();
    Value* const inputs[] = {&sequence, &item};
    Value* const outputs[] = {&grown};
    insert.op().run(Inputs(inputs, is_dying ? 1 : 0), Outputs(outputs));
    EXPECT_EQ(grown.identity() == before, is_dying);
    EXPECT_EQ(grown.sequence().items.size(), 3);
    EXPECT_EQ(show(sequence), is_dying ? "none" : kOneAndTwo);
  }
}

TEST(Optionals, AreTheirContentOrNone) {
  expect_computed({
      {"empty", "Optional", {}, "none"},
      {"full", "Optional", {kOneAndTwo}, kOneAndTwo},
      {"empty", "OptionalHasElement", {"none"}, "bool[]{0}"},
      {"full", "OptionalHasElement", {"seq()"}, "bool[]{1}"},
      {"empty", "OptionalGetElement", {"none"}, "the optional is empty"},
      {"empty", "Identity", {"none"}, "none"},
  });
}

}  // namespace
}  // namespace troupe::core
