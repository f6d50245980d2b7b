#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(LikelihoodLoss, WeighsIgnoresAndChecksTargets) {
  expect_computed({
      {"weighted mean",
       "NegativeLogLikelihoodLoss",
       {"f32[2,2]{-1,-2,-3,-4}", "i64[2]{0,1}", "f32[2]{1,3}"},
       "f32[]{3.25}"},
      {"ignored",
       "NegativeLogLikelihoodLoss reduction=none ignore_index=-5",
       {"f32[1,2,2]{-1,-2,-3,-4}", "i32[1,2]{1,-5}"},
       "f32[1,2]{3,0}"},
      {"from scores",
       "SoftmaxCrossEntropyLoss:2",
       {"f32[1,2]{9,9}", "i64[1]{1}"},
       "f32[]{0.69315} f32[1,2]{-0.69315,-0.69315}"},
      {"no samples",
       "SoftmaxCrossEntropyLoss reduction=sum",
       {"f32[0,2]{}", "i64[0]{}"},
       "f32[]{0}"},
      {"out of range",
       "SoftmaxCrossEntropyLoss",
       {"f32[1,2]{1,2}", "i64[1]{2}"},
       "target 2 is out of range for 2 classes"},
      {"too few targets",
       "SoftmaxCrossEntropyLoss",
       {"f32[2,1]{1,2}", "i64[1]{0}"},
       "the target has the shape [1], not [2]"},
  });
}

}  // namespace
}  // namespace troupe::core
