// The form of lowered programs, and what is refused. lowered_meaning_test.cpp runs them.

#include "formats/onnx/lower.hpp"

#include <gmock/gmock.h>
#include <pthread.h>

#include "formats/onnx/limits.hpp"
#include "formats/onnx/load.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/well_formed.hpp"

namespace troupe::core {
namespace {

using LowerCase = std::pair<std::string, std::string>;

Program lowered(const std::string& text, int ir_version = 10) {
  Program program = onnx::lower(onnx::parse_model_text(
      fmt::format("<ir_version: {}, opset_import: [\"\" : 18]> {}", ir_version, text)));
  expect_well_formed(program);
  return program;
}

// Each function's operators, with the number of its parameters.
std::string operators_of(const std::string& text) {
  std::string listing;
  for (const Function& function : lowered(text).functions) {
    listing += fmt::format("{}{}:", listing.empty() ? "" : " | ", function.parameter_count);
    for (const Node& node : function.nodes) listing += " " + node.operation.type;
  }
  return listing;
}

TEST(Lower, LeavesOutWhatIsNeedless) {
  const auto loop = [](std::string_view inputs, std::string_view body) {
    return fmt::format(
        "g (n, c, x) => (y) {{ y = Loop ({}, x) <body = b (i, go, v) => (on, w) {{ {} }}> }}",
        inputs, body);
  };
  const LowerCase cases[] = {
      {"g (x) => (y) { y = Abs (t) t = Neg (x) u = Exp (x) }", "1: Neg Abs Exp"},
      {"g (x) => (y) { k = Constant <value_int = 1> () t = Identity (k) y = Add (x, t) }",
       "1: Add"},
      {"g (x) => (x) {} <domain: \"l\"> Unreached () => (y) { y = Neg (nothing) }", "1:"},
      {"g (c, a, b) => (y) <float k = {1}> {"
       " y = If (c) <then_branch = t () => (r) { r = Add (a, k) },"
       "             else_branch = e () => (s) { s = Add (a, late) }>"
       " late = Neg (b) }",
       "3: Neg If | 1: Add | 2: Add"},
      {loop("n, c", "on = Not (v) w = Neg (v)"),
       "3: Less And Loop | 3: Not Neg Add Less And Loop | 1:"},
      {loop("n, c", "on = Identity (go) w = Neg (v)"),
       "3: Less And Loop | 3: Neg Add Less Loop | 1:"},
      {loop("n, ", "on = Identity (c) w = Neg (v)"), "3: Less Loop | 3: Neg Add Less Loop | 1:"},
      {loop(", c", "on = Not (v) w = Neg (v)"), "3: Loop | 1: Not Neg Loop | 1:"},
      {loop(", ", "on = Identity (go) w = Neg (v)"), "3: Loop | 1: Neg Loop"},
      {"g (x) => (y) { a = l.F <k = 1> (x) b = l.F (a) y = l.F <k = 2> (b) }"
       " <domain: \"l\"> F <k = 1> (x) => (y) { y = Softmax <axis = @k> (x) }",
       "1: F F F | 1: Softmax | 1: Softmax"},
  };
  for (const auto& [text, want] : cases) EXPECT_EQ(operators_of(text), want) << text;
}

TEST(Lower, EndsATripInATailCall) {
  const Program program =
      lowered("g (n) => (y) { [count] y = Loop (n) <body = b (i, go) => (go, float[2,N] i) {}> }");
  const Function& body = program.functions.at(1);
  EXPECT_EQ(body.name, "loop \"count\"");
  EXPECT_TRUE(body.ends_in_tail_call());
  EXPECT_EQ(body.nodes.back().arms.at(0).function, 1);
  const Operation& stack = program.functions.at(0).nodes.back().operation;
  EXPECT_EQ(stack.integer("type"), static_cast<int64_t>(kFloat32));
  EXPECT_THAT(stack.integers("shape"), testing::ElementsAre(2, -1));
}

TEST(Lower, BelievesOnlyTheDeclarationsOfInputs) {
  const std::string text =
      "g (float[N] x, float w = {2}) => (float[9] y) <float[9] y> {"
      " y, \"\" = Dropout (x, w, \"\") }";
  const Program program = lowered(text);
  const Function& entry = program.functions[0];
  EXPECT_EQ(show(entry.fact(0)), "f32[N]");
  EXPECT_EQ(show(entry.fact(1)), "f32[]");
  EXPECT_EQ(show(Value(program.inputs.at(1).fallback)), "f32[]{2}");
  EXPECT_EQ(show(entry.fact(entry.results[0])), "any");
  EXPECT_EQ(entry.nodes.at(0).inputs.size(), 2);
  EXPECT_EQ(entry.nodes[0].operation, parse_operation("Dropout-18"));

  const Program old = lowered(text, 3);
  EXPECT_EQ(old.inputs.size(), 1);
  EXPECT_TRUE(old.functions[0].is_constant(old.functions[0].nodes.at(0).inputs.at(1)));
}

TEST(Lower, SharesAWeightAmongItsUsers) {
  const Program program = lowered(
      "g (c) => (y) <float w = {1}> {"
      " y = If (c) <then_branch = t () => (w) {}, else_branch = e () => (w) {}> }");
  ASSERT_TRUE(program.functions.at(1).is_constant(0));
  EXPECT_EQ(program.functions[1].variables[0].weight,
            program.functions.at(2).variables.at(0).weight);
}

TEST(Lower, RefusesMalformedModels) {
  const std::string f = " <domain: \"l\"> F ";
  const std::string call = "g (x) => (y) { y = l.F (x) }" + f;
  const LowerCase cases[] = {
      {"g (x) => (y) { y = Neg (z) }", "node \"y\" (Neg): \"z\" is undefined"},
      {"g (x) => (z) { y = Neg (x) }", "\"z\" is undefined"},
      {"g (x) => (y) { y = Neg (x) y = Abs (x) }", "node \"y\" (Abs): \"y\" is defined twice"},
      {"g (x) => (x) { x = Neg (x) }", "\"x\" is defined twice"},
      {"g () => (a) { a = Neg (b) b = Neg (a) }", "cycle: \"a\" needs \"b\" needs \"a\""},
      {"g (c) => (y) { y = If (c) <then_branch = t () => (y) {}, else_branch = e () => (c) {}> }",
       "cycle: \"y\" needs \"y\""},
      {"g (x) => () {}", "it is empty: it has no outputs"},
      {call + "(a) => () {}", "function \"l.F\" is empty"},
      {call + "(a) => (b) {}", "it is empty: it has no nodes, so its output \"b\" is undefined"},
      {call + "() => (b) {}", "function \"l.F\" takes 0 arguments, and is given 1"},
      {"g (x) => (y) { y, z = l.F (x) }" + f + "(a) => (a) {}",
       "returns 1 values, and the call takes 2"},
      {call + "(a) => (a) {}" + f + "(a) => (a) {}", "function \"l.F\" is defined twice"},
      {call + "(a) => (b) { b = If (a) <then_branch = t () => (r) { r = Neg (x) },"
              " else_branch = e () => (a) {}> }",
       "node \"r\" (Neg): \"x\" is undefined: no input, initializer or node has that name\n"
       "  in:   the then branch of \"b\"\n"
       "  from: node \"b\" (If) in function \"l.F\"\n"
       "  from: node \"y\" (l.F) in the main graph"},
      {"g () => (f) { f = troupe.Partial <function = \"l.G\"> () }",
       "function \"l.G\" is undefined"},
      {"g () => (f) { f = troupe.Partial <function = 0> () }", "\"function\" must be a string"},
      {"g (x) => (y) { y = Softmax <axis = @k> (x) }", "@k outside a function"},
      {"g (c) => (y) { y = If (c) }", "\"then_branch\" must be a graph"},
      {"g (c) => (y) {"
       " y = If (c) <then_branch = t () => (c) {}, else_branch = e () => (c, c) {}> }",
       "its then branch has 1 outputs, but its else branch has 2"},
      {"g (n) => (y) { y = Loop (n, , n) <body = b (i, c) => (c, i) {}> }",
       "must take 3 inputs, and takes 2"},
      {"g (n) => (y) { y = Loop (n, , n) <body = b (i, c, v) => (c) {}> }",
       "at least 2 outputs, and has 1"},
      {"g (x) => (y) { y = Scan <num_scan_inputs = 2, body = b (v) => (v) {}> (x) }",
       "num_scan_inputs is 2"},
      {"g () => (y) { y = Constant () }", "exactly one attribute"},
      {"g (x) => (y) { y = l.F (x) }"
       " <domain: \"l\", opset_import: [\"\" : 99]> F (a) => (b) { b = Neg (a) }",
       "opset 99 of ai.onnx is not supported; the newest is 27"},
      {call + "<g = again () => (r) { r = Neg (a) }> (a) => (b) {"
              " b = If <then_branch = @g, else_branch = @g> (a) }",
       "\"a\" is undefined"},
  };
  for (const LowerCase& c : cases)
    EXPECT_THAT(outcome_of([&] { return operators_of(c.first); }), testing::HasSubstr(c.second));
}

TEST(Lower, RefusesCopiesThatMultiply) {
  constexpr int kLevels = 40;
  std::string handed_on;
  std::string text = "g (x) => (y) { y = l.F0 (x) }";
  for (int level = 0; level < kLevels; ++level) {
    text += fmt::format(
        "<domain: \"l\"> F{0} (x) => (y) {{ t = l.F{1} <{2} a{0} = 0> (x)"
        " y = l.F{1} <{2} a{0} = 1> (t) }}",
        level, level + 1, handed_on);
    handed_on += fmt::format("a{0} = @a{0},", level);
    text.insert(text.size() - 1,
                fmt::format("u = Pad <pads = \"{}\"> (x)", std::string(1 << 16, 'x')));
  }
  EXPECT_THAT(outcome_of([&] { return operators_of(text); }),
              testing::HasSubstr("at most 2000000 nodes, names and attribute values in copies"));
}

TEST(Lower, NestsGraphsUpToTheLimit) {
  std::string nested = "y = Neg (x)";
  for (int depth = 0; depth < onnx::kMaxNesting; ++depth)
    nested =
        fmt::format("y = Scan <num_scan_inputs = 1, body = b (e) => (y) {{ {} }}> (x)", nested);
  EXPECT_EQ(lowered("g (x) => (y) {" + nested + "}").functions.size(), 2 * onnx::kMaxNesting + 1);
}

void run_on_small_stack(std::function<void()> task) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread;
  const auto run = [](void* erased) -> void* {
    (*static_cast<std::function<void()>*>(erased))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &task), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Lower, NeedsNoStackForLongChains) {
  constexpr int kLength = 100'000;
  std::string calls = "g (x) => (y) { y = l.F0 (x) }";
  std::string backwards = "g (x) => (v0) {";
  for (int i = 0; i < kLength; ++i) {
    calls += fmt::format("<domain: \"l\"> F{} (x) => (y) {{ y = l.F{} (x) }}", i, i + 1);
    backwards += fmt::format(" v{} = Neg (v{})", i, i + 1);
  }
  run_on_small_stack([&] {
    EXPECT_EQ(lowered(calls).functions.size(), kLength + 1);
    EXPECT_EQ(lowered(backwards + " v100000 = Abs (x) }").functions[0].nodes[0].operation.type,
              "Abs");
  });
}

}  // namespace
}  // namespace troupe::core
