#include <gmock/gmock.h>

#include "analysis/analyse.hpp"
#include "codec/plan_codec.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "graph/validate.hpp"
#include "graph/worker_needs.hpp"
#include "placement/partition.hpp"
#include "tests/support/files.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

Plan plan_of(const Program& imported, std::string_view placement) {
  Analysis analysis = analyse(imported);
  const Estimator estimator(analysis.program, {});
  return *partition(std::move(analysis.program), estimator, ClusterProfile::assumed({"a", "b"}),
                    Placement::parse(placement).value())
              .replicas.at(0)
              .plan;
}

Program small_bert() {
  return onnx::lower(onnx::load_model(TROUPE_TEST_DATA "/models/bert_legacy/model.onnx"));
}

std::vector<Tensor> offered_by(const EncodedPlan& encoded) {
  std::vector<Tensor> tensors;
  tensors.reserve(encoded.offered.size());
  for (const WeightPart& part : encoded.offered) tensors.push_back(part.tensor());
  return tensors;
}

TEST(PlanCodec, AWorkerGetsTheSameProgramAndItsOwnWeights) {
  for (const Program& program :
       {small_bert(), sample_program("closures"), sample_program("fibonacci")}) {
    const Plan plan = plan_of(program, "random:1");
    const Wiring wiring = wire(plan);
    for (const WorkerId worker : {0, 1}) {
      const EncodedPlan encoded = encode_plan(plan, wiring, worker);
      const Plan decoded = decode_plan(encoded.bytes.bytes(), offered_by(encoded));
      EXPECT_EQ(decoded.functions, plan.functions);
      EXPECT_TRUE(encode_plan(decoded, wire(decoded), worker).bytes == encoded.bytes);
      const auto sent = weights_of(plan, wiring, worker);
      const auto arrived = weights_of(decoded, wire(decoded), worker);
      ASSERT_EQ(arrived.size(), sent.size());
      for (size_t i = 0; i < sent.size(); ++i)
        EXPECT_TRUE(arrived[i]->recipe == sent[i]->recipe && arrived[i]->stored == sent[i]->stored);
    }
  }
}

TEST(PlanCodec, APipelineSendsEachWeightToOneWorker) {
  const Plan plan = plan_of(small_bert(), "pipeline");
  const std::vector<Tensor> first = offered_by(encode_plan(plan, wire(plan), 0));
  const std::vector<Tensor> second = offered_by(encode_plan(plan, wire(plan), 1));
  ASSERT_FALSE(first.empty() || second.empty());
  for (const Tensor& weight : first) EXPECT_EQ(std::ranges::count(second, weight), 0);
}

TEST(PlanCodec, AWeightThatHasNotArrivedIsRefused) {
  const Plan plan = plan_of(small_bert(), "pipeline");
  EXPECT_THROW(decode_plan(encode_plan(plan, wire(plan), 0).bytes.bytes(), {}), Error);
}

TEST(PlanCodec, ARecipeThatWouldExhaustAWorkerIsRefused) {
  const std::tuple<int, int, std::string> cases[] = {
      {100, 1, "valid"},
      {4097, 1, "a weight is derived in more than 4096 steps"},
      {1, -1, "a weight's recipe has -1 outputs"},
      {1, 1 << 28, "a weight's recipe has 268435456 outputs"},
  };
  for (const auto& [steps, outputs, want] : cases) {
    std::shared_ptr<const Weight> weight = Weight::of(Tensor::scalar(1.0F));
    const Operation recipe{.type = "Neg", .output_count = outputs};
    for (int step = 0; step < steps; ++step)
      weight = std::make_shared<const Weight>(Weight{kFloat32, {}, {}, recipe, {weight}});
    Plan plan{.functions = {{}}};
    Function& entry = plan.program.functions.emplace_back();
    entry.results = {entry.add_constant("w", weight)};
    const Tensor bytes = encode_plan(plan, wire(plan), 0).bytes;
    EXPECT_EQ(outcome_of([&] {
                decode_plan(bytes.bytes(), {});
                return std::string("valid");
              }),
              want);
  }
}

TEST(PlanValidation, NamesTheBrokenRule) {
  using Damage = void (*)(Plan&, Function&);
  const std::pair<Damage, std::string> cases[] = {
      {[](Plan& plan, Function&) { plan.functions[0].workers[0] = 2; }, "a worker exists"},
      {[](Plan& plan, Function&) { plan.functions[0].workers.pop_back(); }, "every node is placed"},
      {[](Plan&, Function& f) { f.nodes[0].inputs[0] = 1000; }, "made before it is read"},
      {[](Plan&, Function& f) { f.nodes[0].inputs[0] = f.results[0]; }, "made before it is read"},
      {[](Plan&, Function& f) { f.nodes[0].outputs[0] = 0; }, "made once"},
      {[](Plan&, Function& f) { f.nodes[0].operation.output_count = 2; },
       "the outputs of its operation"},
      {[](Plan&, Function& f) { f.nodes.back().arms[0].function = 99; }, "a callee exists"},
      {[](Plan&, Function& f) { f.nodes.back().arms[0].arguments.push_back(0); },
       "fits its callee"},
      {[](Plan&, Function& f) { f.nodes.back().arms[0].arguments[0] = 99; },
       "an argument is an input"},
      {[](Plan&, Function& f) { f.nodes.back().arms.pop_back(); }, "the arms of its kind"},
      {[](Plan&, Function& f) {
         f.nodes.back().arms.resize(3000);
         f.nodes.back().inputs.resize(3000);
       },
       "times their inputs"},
  };
  for (const auto& [damage, rule] : cases) {
    Plan plan = plan_of(sample_program("fibonacci"), "random:1");
    damage(plan, plan.program.functions[0]);
    EXPECT_THAT(outcome_of([&] {
                  validate(plan);
                  return std::string("valid");
                }),
                testing::HasSubstr(rule));
  }
}

}  // namespace
}  // namespace troupe::core
