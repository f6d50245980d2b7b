#include "compute/kernel.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(NameSize, NamesOnlyWhatIsOpen) {
  expect_inferred({
      {"open", "troupe.NameSize axis=1 name=past", {"f32[2,?,n]"}, "f32[2,past,n]"},
      {"known", "troupe.NameSize axis=0 name=past", {"f32[2,?]"}, "f32[2,?]"},
  });
}

TEST(Append, MovesRarelyAndNeverWritesWhatOthersHold) {
  constexpr int64_t kCount = 5000;
  const Kernel kernel(Operation::own("Append", {{"axis", int64_t{1}}}, 2));
  std::vector<Value> state = {Tensor(kInt64, {2, 0}), Tensor::list<int64_t>({0}), {}};
  Tensor held;
  int64_t moves = 0;
  for (int64_t i = 0; i < kCount; ++i) {
    if (i == 10) held = state[0].tensor();
    const std::byte* before = state[0].tensor().data();
    state[2] = Tensor::of<int64_t>({2, 1}, {i, -i});
    std::vector<Value> next(3);
    const std::vector<Value*> in = {&state[0], &state[1], &state[2]};
    const std::vector<Value*> out = {&next[0], &next[1]};
    kernel.op().run(Inputs(in, 1), Outputs(out));
    state = std::move(next);
    moves += static_cast<int>(state[0].tensor().data() != before);
  }
  EXPECT_LT(moves, 40);
  EXPECT_EQ(held.elements<int64_t>()[10], 0);
  const Tensor& buffer = state[0].tensor();
  EXPECT_EQ(show(state[1]), "i64[1]{5000}");
  EXPECT_LE(buffer.dim(1), kCount * 9 / 8);
  for (int64_t i = 0; i < buffer.dim(1); ++i) {
    ASSERT_EQ(buffer.elements<int64_t>()[i], i < kCount ? i : 0);
    ASSERT_EQ(buffer.elements<int64_t>()[buffer.dim(1) + i], i < kCount ? -i : 0);
  }
}

TEST(Append, RefusesWhatDoesNotFit) {
  expect_computed({
      {"length",
       "troupe.Append:2 axis=0",
       {"f32[1]{1}", "i64[1]{2}", "f32[1]{1}"},
       "cannot append float32[1] after 2 entries of float32[1]"},
      {"shape",
       "troupe.Append:2 axis=0",
       {"f32[1,1]{1}", "i64[1]{1}", "f32[1,2]{1,2}"},
       "cannot append [1,2] to [1,1] on axis 0"},
  });
}

TEST(MaskRuns, KeepsEachRowAndHidesTheRoom) {
  constexpr std::string_view kSpread = "troupe.SpreadMask axis=0";
  constexpr std::string_view kKeys = "f32[4]{0,0,0,0}";
  expect_computed({
      {"causal",
       "troupe.MaskRuns:2",
       {"f32[2,3]{0,0,-9,0,0,0}"},
       "i64[2,2]{2,3,3,3} f32[2,2]{0,-9,0,0}"},
      {"scalar", "troupe.MaskRuns:2", {"f16[]{2}"}, "i64[1]{1} f32[1]{2}"},
      {"back again",
       kSpread,
       {"i64[2,2]{2,3,3,3}", "f32[2,2]{0,-9,0,0}", kKeys, "i64[1]{3}", "i64[1]{3}"},
       "f32[2,4]{0,0,-9,-inf,0,0,0,-inf}"},
      {"one for all keys",
       kSpread,
       {"i64[1]{1}", "f32[1]{2}", "f16[3]{0,0,0}", "i64[1]{2}", "i64[1]{2}"},
       "f16[3]{2,2,-inf}"},
      {"too short",
       kSpread,
       {"i64[1]{2}", "f32[1]{0}", kKeys, "i64[1]{3}", "i64[1]{3}"},
       "the mask is for 2 keys, not 3"},
      {"keys without values",
       kSpread,
       {"i64[1]{3}", "f32[1]{0}", kKeys, "i64[1]{3}", "i64[1]{2}"},
       "there are 3 keys and 2 values, with room for 4"},
  });
}

}  // namespace
}  // namespace troupe::core
