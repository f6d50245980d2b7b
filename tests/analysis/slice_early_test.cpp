#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"

namespace troupe::core {
namespace {

TEST(SliceEarly, MovesUpThroughWhatTreatsEachRowAlone) {
  constexpr GraphHead kHead = {
      R"((float[b,s,8] x, float[b,s,8] z, float[1,8] row, float[8,5] m, float[8,20] w) => (y)
         <int64[1] back = {-1}, int64[1] end = {99}, int64[1] zero = {0}, int64[1] one = {1}> {)"};
  kHead.expect_rewrites({
      {"a layer", "p = MatMul(x, w) y = Slice(p, back, end, one)", "Slice Linear"},
      {"any matrix", "p = MatMul(x, m) y = Slice(p, back, end, one)", "Slice MatMul"},
      {"a chain", "p = MatMul(x, w) s = Sin(p) c = Cast<to=11>(s) y = Slice(c, back, end, one)",
       "Slice Linear Sin Cast"},
      {"what is broadcast stays", "p = Mul(row, x) y = Slice(p, back, end, one)", "Slice Mul"},
      {"a lower rank", "p = Mul(x, row) y = Slice(p, back, end, zero)", "Slice Mul"},
      {"two operands to cut", "p = Add(x, z) y = Slice(p, back, end, one)", "Add Slice"},
      {"columns", "p = MatMul(x, m) y = Slice(p, back, end, back)", "MatMul Slice"},
      {"rows that mix", "p = Softmax<axis=1>(x) y = Slice(p, back, end, one)", "Softmax Slice"},
      {"another reader", "p = MatMul(x, m) s = Slice(p, back, end, one) y = Sub(p, s)",
       "MatMul Slice Sub"},
  });
}

}  // namespace
}  // namespace troupe::core
