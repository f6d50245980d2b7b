#include "analysis/interpreter.hpp"

#include <gmock/gmock.h>
#include <pthread.h>

#include "analysis/analyse.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string outputs_of(const Program& program) {
  return outcome_of([&] {
    std::string text;
    for (const Fact& fact : analyse(program).outputs)
      text += (text.empty() ? "" : " ") + show(fact);
    return text;
  });
}

std::string if_between(std::string_view a, std::string_view b) {
  return fmt::format(R"(g (bool c, {} a, {} b) => (float y) {{
    y = If (c) <then_branch = t () => (r) {{ r = Identity (a) }},
                else_branch = e () => (r) {{ r = Identity (b) }}> }})",
                     a, b);
}

// The kernels and calls that are left, with `rewrites` off so that calls stay.
std::vector<std::string> operators_left(const Program& program) {
  std::vector<std::string> names;
  for (const Function& function : analyse(program, {.rewrites = false}).program.functions)
    for (const Node& node : function.nodes) names.push_back(node.operation.type);
  return names;
}

TEST(Interpreter, FindsTypesAndShapesThroughControlFlow) {
  const std::pair<std::string, std::string> cases[] = {
      {if_between("float[2,3]", "float[4,3]"), "f32[?,3]"},
      {if_between("float[2,3]", "float[6]"), "f32[...]"},
      {if_between("float[n,3]", "float[n,3]"), "f32[n,3]"},
      // The declared output is stale.
      {"g (float[n,4] x) => (float[7] y) { y = Transpose (x) }", "f32[4,n]"},
      {R"(g (float[n,m,6] x) => (y) {
            s = Shape (x)
            zero = Constant <value_ints = [0]> ()
            rest = Constant <value_ints = [-1, 2]> ()
            first = Gather (s, zero)
            target = Concat <axis = 0> (first, rest)
            y = Reshape (x, target) })",
       "f32[n,3*m,2]"},
      // One carried value keeps its shape, and one grows.
      {R"(g (int64 n, float[k,2] x) => (same, grown) {
            same, grown = Loop (n, "", x, x) <body = b (i, c, u, v) => (c, u2, v2) {
              u2 = Neg (u)
              v2 = Concat <axis = 0> (v, u) }> })",
       "f32[k,2] f32[?,2]"},
      {R"(g (int64 n, float[3] x) => (s) {
            empty = SequenceEmpty <dtype = 1> ()
            s = Loop (n, "", empty) <body = b (i, c, t) => (c, t2) { t2 = SequenceInsert (t, x) }> })",
       "seq<f32[3]>"},
      // A function changes its argument's type as it recurses.
      {R"(g (bool c, float[2] x) => (y) { y = local.F (c, x) }
          function F (c, x) => (y) { y = If (c) <
            then_branch = t () => (r) { r = Shape (x) },
            else_branch = e () => (r) { w = Cast <to = 7> (x)
                                        r = local.F (c, w) }> })",
       "i64[1]"},
  };
  for (const auto& [text, want] : cases) EXPECT_EQ(outputs_of(program_of(text)), want) << text;
}

TEST(Interpreter, SeesThroughClosuresAndRecursion) {
  const std::pair<std::string, std::string> cases[] = {{"closures", "f32[N]"},
                                                       {"switch_layer", "f32[N]"},
                                                       {"fibonacci", "i64[]"},
                                                       {"even_odd", "bool[]"},
                                                       {"deep_sum", "i64[]"}};
  for (const auto& [name, want] : cases) EXPECT_EQ(outputs_of(sample_program(name)), want) << name;
}

TEST(Interpreter, AnalysesAFunctionOnceForEachShape) {
  const Program program = program_of(R"(
    g (float[2] a, float[2] b, float[3] c) => (x, y, z) {
      x = local.F (a)
      y = local.F (b)
      z = local.F (c) }
    function F (v) => (w) { w = Neg (v) })");
  const Facts inputs = {parse_fact("f32[2]"), parse_fact("f32[2]"), parse_fact("f32[3]")};
  EXPECT_EQ(interpret(program, inputs).size(), 3);
  EXPECT_EQ(analyse(program, {.rewrites = false}).program.functions.size(), 3);
  EXPECT_EQ(analyse(program).program.functions.size(), 1);
}

TEST(Interpreter, DoesNotPeelALoopWhoseFirstTripsAreKnown) {
  const Program program = program_of(R"(g (float[2] x) => (y) {
    n = Constant <value = int64 {5}> ()
    y = Loop (n, "", x) <body = b (i, c, v) => (c, w) { w = Sin (v) }> })");
  EXPECT_THAT(operators_left(program), testing::Contains("Sin").Times(1));
}

TEST(Interpreter, RefusesWhatCanNeverBeRightWithTheChainOfCalls) {
  const std::string callers = R"(g (float[2] x) => (y) { y = local.Outer (x) }
    function Outer (x) => (y) { y = local.Inner (x) }
    function Two (a, b) => (c) { c = Add (a, b) }
    function Inner (x) => (y) )";
  const std::pair<std::string, std::string> cases[] = {
      {"{ y = troupe.Call (x, x) }", "it calls float32[2], which is not a function"},
      {"{ f = troupe.Partial <function = \"local.Two\"> ()\n y = troupe.Call (f, x) }",
       "takes 2 arguments, and is given 1"},
      {"{ f = troupe.Partial <function = \"local.Two\"> (x)\n y, z = troupe.Call (f, x) }",
       "returns 1 values, and the call takes 2"},
      {"{ k = Constant <value = float[3] {1, 2, 3}> ()\n y = Add (x, k) }", "do not broadcast"},
  };
  for (const auto& [body, reason] : cases)
    EXPECT_THAT(outputs_of(program_of(callers + body)),
                AllOf(HasSubstr(reason), HasSubstr("in:   function \"local.Inner\""),
                      HasSubstr("(local.Inner) in function \"local.Outer\""),
                      HasSubstr("(local.Outer) in the main graph")));
}

TEST(Interpreter, NamesBothArmsWhereTheirTypesClash) {
  EXPECT_THAT(
      outputs_of(program_of(if_between("float[2]", "int64[2]"))),
      AllOf(HasSubstr("float32[2] in the then branch"), HasSubstr("int64[2] in the else branch")));
}

TEST(Interpreter, KeepsAFunctionOutOfTheOutputs) {
  EXPECT_THAT(
      outputs_of(program_of(R"(g (float x) => (f) { f = troupe.Partial <function = "local.F"> (x) }
                                       function F (x) => (y) { y = Neg (x) })")),
      HasSubstr("output \"f\" is a function"));
}

TEST(Interpreter, WarnsOfAFunctionThatCanNeverReturn) {
  const Program endless = program_of(R"(g (float x) => (y) { y = local.F (x) }
    function F (x) => (y) { r = local.F (x)
                            y = Neg (r) })");
  EXPECT_THAT(analyse(endless).warnings, ElementsAre("function \"local.F\" can never return"));
  EXPECT_THAT(analyse(sample_program("fibonacci")).warnings, testing::IsEmpty());
}

TEST(Specialisation, FoldsMergesAndPrunes) {
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {R"(g (float[2] x) => (y) <float[2] k = {1, 2}> { s = Sqrt (k)
                                                        y = Add (x, s) })",
       {"Add"}},
      {R"(g (float[2] x) => (y) { a = Sin (x)
                                  b = Sin (x)
                                  unused = Cos (x)
                                  y = Add (a, b) })",
       {"Sin", "Add"}},
      {R"(g () => (y) { a = RandomUniform <shape = [2]> ()
                        b = RandomUniform <shape = [2]> ()
                        y = Sub (a, b) })",
       {"RandomUniform", "RandomUniform", "Sub"}},
      // A default is no constant.
      {"g (float[2] k = {1, 2}) => (y) { y = Sqrt (k) }", {"Sqrt"}},
      // Too large to keep.
      {R"(g () => (y) { s = Constant <value_ints = [4096, 4096]> ()
                        y = ConstantOfShape (s) })",
       {"ConstantOfShape"}},
  };
  for (const auto& [text, want] : cases) EXPECT_EQ(operators_left(program_of(text)), want) << text;
}

TEST(Specialisation, DropsADeadArmWithItsWeights) {
  const Analysis analysis = analyse(program_of(R"(g (float[2] x) => (y) {
    rank = Size (x)
    two = Constant <value = int64 {2}> ()
    c = Equal (rank, two)
    y = If (c) <then_branch = t () => (r) <float[2] kept = {1, 2}> { r = Mul (x, kept) },
                else_branch = e () => (r) <float[2] dead = {3, 4}> { r = Div (x, dead) }> })"));
  ASSERT_EQ(analysis.program.functions.size(), 1);
  std::vector<std::string> constants;
  for (const Variable& variable : analysis.program.functions[0].variables)
    if (variable.weight) constants.push_back(show(Value(variable.weight->stored)));
  EXPECT_THAT(constants, ElementsAre("f32[2]{1,2}"));
}

TEST(OrderCalls, PutsACallLastOnlyIfNothingReadsItsResults) {
  const std::string head = R"(g (bool c, float x) => (y) <int64 zero = {0}> {
    y = If (c) <then_branch = t () => (r) { r = Neg (x) }, else_branch = e () => (r) { r = Abs (x) }>
    )";
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {"= troupe.Emit (zero, x) }", {"Emit", "If", "Neg", "Abs"}},
      {"= troupe.Emit (zero, y) }", {"If", "Emit", "Neg", "Abs"}},
      {"z = Sin (y)\n = troupe.Emit (zero, z) }", {"If", "Sin", "Emit", "Neg", "Abs"}},
  };
  for (const auto& [rest, want] : cases)
    EXPECT_EQ(operators_left(program_of(head + rest)), want) << rest;
}

TEST(Interpreter, FollowsAHundredThousandNestedCallsOnASmallStack) {
  constexpr int kDepth = 100'000;
  constexpr size_t kStackBytes = 256 << 10;
  struct Job {
    onnx::Model model =
        onnx::parse_model_text(with_headers("g (float[n] x) => (y) { y = local.F0 (x) }"));
    Analysis analysis;
  } job;
  for (int i = 0; i < kDepth; ++i) {
    onnx::Node node{i + 1 < kDepth ? fmt::format("F{}", i + 1) : "Neg", {"x"}, {"y"}};
    node.domain = i + 1 < kDepth ? "local" : "";
    job.model.functions.push_back(
        {"local", fmt::format("F{}", i), "", {"", {{"x"}}, {{"y"}}, {}, {node}}});
  }

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, kStackBytes), 0);
  pthread_t thread{};
  const auto work = [](void* argument) -> void* {
    auto& given = *static_cast<Job*>(argument);
    given.analysis = analyse(onnx::lower(given.model));
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, work, &job), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(show(job.analysis.outputs.at(0)), "f32[n]");
  EXPECT_EQ(job.analysis.program.functions.at(0).nodes.size(), 1);
}

}  // namespace
}  // namespace troupe::core
