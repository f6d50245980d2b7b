#include <cmath>

#include "base/numbers.hpp"
#include "compute/ops/composition.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(Recurrent, RunsEachSequenceForItsOwnLength) {
  expect_computed({
      {"running sum",
       "RNN:2 activations=[Affine]",
       {"f32[3,1,1]{1,2,3}", "f32[1,1,1]{1}", "f32[1,1,1]{1}"},
       "f32[3,1,1,1]{1,3,6} f32[1,1,1]{6}"},
      {"from its own end",
       "RNN:2 activations=[Relu] direction=reverse",
       {"f32[3,1,1]{1,2,3}", "f32[1,1,1]{1}", "f32[1,1,1]{1}", "none", "i32[1]{2}"},
       "f32[3,1,1,1]{3,2,0} f32[1,1,1]{3}"},
      {"batch first",
       "RNN:2 activations=[Relu,Relu] direction=bidirectional layout=1",
       {"f16[2,2,1]{1,2,3,4}", "f16[2,1,1]{1,1}", "f16[2,1,1]{1,1}"},
       "f16[2,2,2,1]{1,3,3,2,3,7,7,4} f16[2,2,1]{3,3,7,7}"},
      {"clipped",
       "RNN activations=[LeakyRelu] activation_alpha=[0.5] clip=2.0",
       {"f64[1,2,1]{9,-9}", "f64[1,1,1]{1}", "f64[1,1,1]{1}"},
       "f64[1,1,2,1]{2,-1}"},
      {"no steps",
       "RNN:2",
       {"f32[0,1,1]{}", "f32[1,1,1]{1}", "f32[1,1,1]{1}", "none", "none", "f32[1,1,1]{4}"},
       "f32[0,1,1,1]{} f32[1,1,1]{4}"},
      {"too long",
       "RNN",
       {"f32[1,1,1]{1}", "f32[1,1,1]{1}", "f32[1,1,1]{1}", "none", "i32[1]{2}"},
       "sequence_lens holds 2, and X has 1 steps"},
  });
}

TEST(Recurrent, InfersAndChecksShapes) {
  expect_inferred({
      {"symbols",
       "LSTM:3",
       {"f32[t,b,5]", "f32[1,8,5]", "f32[1,8,2]"},
       "f32[t,1,b,2] f32[1,b,2] f32[1,b,2]"},
      {"only the attribute",
       "GRU hidden_size=4 layout=1",
       {"f32[...]", "f32[...]", "f32[...]"},
       "f32[?,?,1,4]"},
      {"gates",
       "GRU",
       {"f32[t,b,5]", "f32[1,8,5]", "f32[1,6,2]"},
       "W has the shape [1,8,5], not [1,6,5]"},
      {"activations",
       "GRU activations=[Tanh]",
       {"f32[...]", "f32[...]", "f32[...]"},
       "it needs 2 activations, and has 1"},
  });
}

TEST(Recurrent, GivesTheSameInBothPrecisions) {
  constexpr int64_t kHidden = 19;
  const struct {
    std::string_view operation;
    int64_t gates;
  } cases[] = {{"RNN direction=bidirectional", 1},
               {"GRU direction=bidirectional", 3},
               {"GRU direction=bidirectional linear_before_reset=1", 3},
               {"LSTM direction=bidirectional", 4}};
  for (const auto& [operation, gates] : cases) {
    const auto result_in = [&](ElementType type) {
      std::vector<Value> inputs;
      for (const Shape& shape :
           {Shape{4, 3, 5}, Shape{2, gates * kHidden, 5}, Shape{2, gates * kHidden, kHidden},
            Shape{2, 2 * gates * kHidden}}) {
        Tensor tensor(type, shape);
        for (int64_t i = 0; i < tensor.size(); ++i) set_number(tensor, i, std::sin(i * i) / 3);
        inputs.emplace_back(tensor);
      }
      return to_numbers(result_of(Kernel(parse_operation(operation)), inputs));
    };
    const std::vector<double> single = result_in(kFloat32);
    const std::vector<double> twice = result_in(kFloat64);
    for (size_t i = 0; i < single.size(); ++i) ASSERT_NEAR(single[i], twice[i], 1e-5) << operation;
  }
}

TEST(LinearAttention, UpdatesItsStateByTheRule) {
  expect_computed({
      {"linear",
       "LinearAttention:2 q_num_heads=2 kv_num_heads=1 update_rule=linear",
       {"f32[1,2,2]{1,2,1,2}", "f32[1,2,1]{1,2}", "f32[1,2,1]{3,4}"},
       "f32[1,2,2]{3,6,11,22} f32[1,1,1,1]{11}"},
      {"forgets, then corrects",
       "LinearAttention q_num_heads=1 kv_num_heads=1",
       {"f32[1,1,1]{1}", "f32[1,1,1]{1}", "f32[1,1,1]{6}", "f32[1,1,1,1]{9}", "f32[1,1,1]{-inf}",
        "f32[1,1,1]{0.5}"},
       "f32[1,1,1]{3}"},
      {"no decay",
       "LinearAttention q_num_heads=1 kv_num_heads=1 update_rule=gated",
       {"f32[1,1,1]{1}", "f32[1,1,1]{1}", "f32[1,1,1]{6}"},
       "update_rule gated does not go with the decay and beta given"},
  });
}

}  // namespace
}  // namespace troupe::core
