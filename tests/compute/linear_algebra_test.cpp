#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(Det, Pivots) {
  expect_computed({
      {"zero on the diagonal", "Det", {"f32[2,2]{0,2,3,1}"}, "f32[]{-6}"},
      {"singular, in a batch", "Det", {"f64[2,2,2]{1,2,2,4,1,0,0,5}"}, "f64[2]{0,5}"},
      {"no rows", "Det", {"f32[0,0]{}"}, "f32[]{1}"},
      {"not square", "Det", {"f32[1,2]{1,2}"}, "X [1,2] does not end in square matrices"},
  });
}

TEST(Einsum, FollowsNumPy) {
  expect_computed({
      {"implicit order", "Einsum equation=ba", {"i32[2,2]{1,2,3,4}"}, "i32[2,2]{1,3,2,4}"},
      {"capitals come first", "Einsum equation=aB", {"f32[1,2]{1,2}"}, "f32[2,1]{1,2}"},
      {"trace", "Einsum equation=ii", {"f16[2,2]{1,2,3,4}"}, "f16[]{5}"},
      {"outer", "Einsum equation=i,j", {"i64[2]{1,2}", "i64[2]{3,4}"}, "i64[2,2]{3,4,6,8}"},
      {"chain",
       "Einsum equation=i,j,ij->",
       {"f32[2]{1,2}", "f32[2]{1,1}", "f32[2,2]{1,2,3,4}"},
       "f32[]{17}"},
      {"ellipses broadcast",
       "Einsum equation=...i,...i",
       {"f32[2,1,1]{1,2}", "f32[2,1]{3,4}"},
       "f32[2,2]{3,4,6,8}"},
      {"bytes wrap", "Einsum equation=i,i", {"u8[2]{200,1}", "u8[2]{2,1}"}, "u8[]{145}"},
      {"empty sum", "Einsum equation=ij->i", {"f32[2,0]{}"}, "f32[2]{0,0}"},
  });
}

TEST(Einsum, InfersSymbolsAndRefusesBadEquations) {
  expect_inferred({
      {"symbols", "Einsum equation=...ij,...jk", {"f32[b,n,4]", "f32[4,m]"}, "f32[b,n,m]"},
      {"labels give the rank", "Einsum equation=ij,jk->k", {"f32[...]", "f32[4,m]"}, "f32[m]"},
      {"an ellipsis does not", "Einsum equation=...j", {"f32[...]"}, "f32[...]"},
      {"sizes",
       "Einsum equation=i,i",
       {"f32[2]", "f32[3]"},
       "axis 0 of operand 1 [3] does not match the size 2"},
      {"diagonal",
       "Einsum equation=ii",
       {"f32[1,3]"},
       "operand 0 [1,3] is not square along its diagonal"},
      {"rank", "Einsum equation=ij", {"f32[2]"}, "operand 0 has rank 1, but the labels \"ij\""},
      {"operands",
       "Einsum equation=i,i",
       {"f32[2]"},
       "the equation has 2 operands, and the node 1"},
      {"output",
       "Einsum equation=i->j",
       {"f32[2]"},
       "the output's label j is repeated, or in no operand"},
      {"dots",
       "Einsum equation=i..",
       {"f32[2]"},
       "the term \"i..\" is not letters with at most one ellipsis"},
  });
}

}  // namespace
}  // namespace troupe::core
