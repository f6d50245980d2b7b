#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(TopK, KeepsTheFirstOfEqualValues) {
  expect_computed({
      {"ties", "TopK:2", {"i32[5]{1,3,3,2,3}", "i64[1]{2}"}, "i32[2]{3,3} i64[2]{1,2}"},
      {"smallest",
       "TopK:2 largest=0",
       {"f32[4]{0,-0,-1,5}", "i64[1]{2}"},
       "f32[2]{-1,0} i64[2]{2,0}"},
      {"NaN is largest",
       "TopK:2",
       {"f16[3]{1,nan,inf}", "i64[1]{2}"},
       "f16[2]{nan,inf} i64[2]{1,2}"},
      {"outer axis", "TopK-1:2 k=1 axis=0", {"u8[2,2]{0,9,0,200}"}, "u8[1,2]{0,200} i64[1,2]{0,1}"},
      {"none", "TopK:2", {"f32[2]{1,2}", "i64[1]{0}"}, "f32[0]{} i64[0]{}"},
      {"too many", "TopK:2", {"f32[2]{1,2}", "i64[1]{3}"}, "K is 3, but axis -1 of [2] is shorter"},
      {"negative", "TopK:2", {"f32[2]{1,2}", "i64[1]{-1}"}, "K is -1, which is below 0"},
  });
}

TEST(Unique, ComparesWholeItems) {
  expect_computed({
      {"sorted",
       "Unique:4",
       {"i64[4]{2,-1,2,0}"},
       "i64[3]{-1,0,2} i64[3]{1,3,0} i64[4]{2,0,2,1} i64[3]{1,1,2}"},
      {"as they come", "Unique:2 sorted=0", {"str[3]{b,a,b}"}, "str[2]{b,a} i64[2]{0,1}"},
      {"columns", "Unique axis=-1", {"bool[2,3]{1,0,1,0,1,0}"}, "bool[2,2]{0,1,1,0}"},
      {"NaN", "Unique", {"f32[3]{nan,1,nan}"}, "f32[2]{1,nan}"},
      {"empty", "Unique:2", {"f32[0,2]{}"}, "f32[0]{} i64[0]{}"},
      {"empty items", "Unique axis=0", {"f32[2,0]{}"}, "f32[1,0]{}"},
  });
}

TEST(Sorting, InfersWhatDataDoesNotDecide) {
  expect_inferred({
      {"symbolic K", "TopK:2", {"f32[n,m]", "i64[1]{k}"}, "f32[n,k] i64[n,k]"},
      {"unknown K", "TopK", {"f32[n,m]", "i64[1]"}, "f32[n,?]"},
      {"the inverse", "Unique:3 axis=1", {"f32[n,m]"}, "f32[n,?] i64[?] i64[m]"},
  });
}

}  // namespace
}  // namespace troupe::core
