// What programs compute, in the trampoline and scattered over actors alike.

#include <gmock/gmock.h>

#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "tests/actors/simulation.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/evaluator.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/random_program.hpp"

namespace troupe::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::vector<Scatter> every_way() {
  std::vector<Scatter> ways = {{1, "auto", true}, {1, "auto", false}, {2, "pipeline"}};
  for (uint64_t seed = 1; seed <= 6; ++seed)
    ways.push_back({3, fmt::format("random:{}", seed), seed % 2 == 0, seed});
  return ways;
}

void expect_outcome(const Program& program, const std::vector<std::string_view>& inputs,
                    const testing::Matcher<std::string>& want) {
  for (const Scatter& scatter : every_way()) {
    Simulation simulation(program, scatter);
    EXPECT_THAT(simulation.run(values_of(inputs)), want)
        << scatter.placement << " " << scatter.rewrites;
  }
}

TEST(ControlFlow, RandomProgramsAgreeWithThePlainEvaluator) {
  constexpr uint64_t kSeeds = 400;
  int64_t with_switches = 0;
  for (uint64_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    const RandomProgram random = random_program(seed);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, random.text));
    const onnx::Model model = onnx::parse_model_text(random.text);
    const std::string want = show(evaluate_plainly(model, random.inputs));
    for (const int32_t workers : {1, static_cast<int32_t>(2 + seed % 3)}) {
      Simulation simulation(onnx::lower(model),
                            {workers, fmt::format("random:{}", seed), seed % 2 == 0, seed});
      const RequestId first = simulation.submit(random.inputs);
      const RequestId second = simulation.submit(random.inputs);
      simulation.settle();
      EXPECT_EQ(simulation.outcome(first), want);
      EXPECT_EQ(simulation.outcome(second), want);
      EXPECT_EQ(simulation.pending(), 0);
      with_switches += static_cast<int>(simulation.wiring().sites.size() > 1);
    }
  }
  EXPECT_GT(with_switches, kSeeds / 2);
}

TEST(ControlFlow, TheCasesHoldEveryWay) {
  const auto folders = find_backend_cases(TROUPE_TEST_DATA "/cases");
  ASSERT_GE(folders.size(), 15);
  for (const std::filesystem::path& folder : folders) {
    const BackendCase tested = load_backend_case(folder);
    for (const Scatter& scatter : every_way()) {
      Simulation simulation(onnx::lower(tested.model), scatter);
      for (const DataSet& data : tested.data_sets)
        EXPECT_EQ(simulation.run(data.inputs), show(data.outputs))
            << folder << " " << scatter.placement;
    }
  }
}

TEST(ControlFlow, TheSampleProgramsHoldEveryWay) {
  expect_outcome(sample_program("closures"), {"f32[]{2}", "f32[]{3}", "f32[2]{1,10}"},
                 "f32[2]{13,49}");
  expect_outcome(sample_program("deep_sum"), {"i64[]{100}"}, "i64[]{5050}");
  expect_outcome(sample_program("even_odd"), {"i64[]{101}"}, "bool[]{0}");
  expect_outcome(sample_program("fibonacci"), {"i64[]{11}"}, "i64[]{89}");
  const std::pair<std::string_view, std::string> layers[] = {
      {"i64[]{0}", "{-3}"},
      {"i64[]{1}", "{9}"},
      {"i64[]{-1}", "{6}"},
      {"i64[]{3}", "index 3 is out of range"}};
  for (const auto& [index, want] : layers)
    expect_outcome(sample_program("switch_layer"), {index, "f32[1]{3}"}, HasSubstr(want));
}

TEST(ControlFlow, ResultsChangeShapeAndRankFromCallToCall) {
  const Program program = program_of(R"(
    g (int64 a, int64 b, float[2] x) => (s, t, y, z) {
      s, y = local.F (a, x)
      t, z = local.F (b, x) }
    function F (n, x) => (s, y) {
      empty = SequenceEmpty <dtype = 1> ()
      zero = Constant <value_ints = [0]> ()
      s, y = Loop (n, "", empty, x) <body = b (i, c, t, v) => (c, t2, v2) {
        t2 = SequenceInsert (t, v)
        v2 = Unsqueeze (v, zero) }> })");
  expect_outcome(program, {"i64[]{2}", "i64[]{0}", "f32[2]{1,2}"},
                 "seq(f32[2]{1,2};f32[1,2]{1,2}) seq() f32[1,1,2]{1,2} f32[2]{1,2}");
}

TEST(ControlFlow, AClosureMayBeNestedDeeplyAndCarriedByALoop) {
  const Program program = program_of(R"(
    g (int64 n, int64 x) => (y) {
      first = troupe.Partial <function = "local.Same"> ()
      f = Loop (n, "", first) <body = b (i, c, inner) => (c, outer) {
        outer = troupe.Partial <function = "local.AddThen"> (inner, i) }>
      y = troupe.Call (f, x) }
    function Same (x) => (y) { y = Identity (x) }
    function AddThen (f, k, x) => (y) {
      sum = Add (k, x)
      y = troupe.Call (f, sum) })");
  expect_outcome(program, {"i64[]{10}", "i64[]{1}"}, "i64[]{46}");
  EXPECT_EQ(Simulation(program, {1, "auto"}).run(values_of({"i64[]{200000}", "i64[]{0}"})),
            "i64[]{19999900000}");
}

TEST(ControlFlow, TheUntakenArmNeverRuns) {
  const Program program = program_of(R"(g (bool c, float[2] x) => (y, bypass) {
    bypass = Abs (x)
    y = If (c) <then_branch = t () => (r) { r = Identity (x) },
                else_branch = e () => (r) { a = Sin (x)
                                            r = Softmax (a) }> })");
  for (const Scatter& scatter : every_way()) {
    Simulation simulation(program, scatter);
    EXPECT_EQ(simulation.run(values_of({"bool[]{1}", "f32[2]{-1,2}"})), "f32[2]{-1,2} f32[2]{1,2}");
    EXPECT_EQ(simulation.kernels_run, 1);
  }
}

TEST(ControlFlow, AnErrorNamesItsPlaceAndSparesOtherRequests) {
  const Program program = program_of(R"(g (int64 n, float[3] x) => (y) {
    zero = Constant <value = float {0}> ()
    y = Loop (n, "", zero) <body = b (i, c, sum) => (c, more) {
      item = Gather (x, i)
      more = Add (sum, item) }> })");
  for (const Scatter& scatter : every_way()) {
    Simulation simulation(program, scatter);
    const RequestId bad = simulation.submit(values_of({"i64[]{4}", "f32[3]{1,2,3}"}));
    const RequestId good = simulation.submit(values_of({"i64[]{3}", "f32[3]{1,2,3}"}));
    simulation.settle();
    EXPECT_THAT(simulation.outcome(bad),
                AllOf(HasSubstr("node \"item\" (Gather)"), HasSubstr("loop \"y\", step 3")));
    EXPECT_EQ(simulation.outcome(good), "f32[]{6}");
    EXPECT_EQ(simulation.pending(), 0);
  }
}

TEST(ControlFlow, ABranchThatMustFailDoesSoOnlyWhenTaken) {
  const Program program = program_of(R"(g (bool c, float[2] x, float[3] k) => (y) {
    y = If (c) <then_branch = t () => (r) { r = Add (x, k) }, else_branch = e () => (r) { r = Neg (x) }> })");
  expect_outcome(program, {"bool[]{0}", "f32[2]{1,2}", "f32[3]{1,2,3}"}, "f32[2]{-1,-2}");
  expect_outcome(program, {"bool[]{1}", "f32[2]{1,2}", "f32[3]{1,2,3}"},
                 HasSubstr("node \"r\" (Add): shapes [2] and [3] do not broadcast"));
}

}  // namespace
}  // namespace troupe::core
