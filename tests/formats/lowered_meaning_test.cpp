// Runs lowered programs by plain recursion. They must agree with the evaluator of syntax trees, and
// both with values that were worked out elsewhere.

#include <gmock/gmock.h>

#include "compute/kernel.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "graph/selector.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/evaluator.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/random_program.hpp"
#include "tests/support/well_formed.hpp"

namespace troupe::core {
namespace {

std::vector<Value> run_function(const Program& program, FunctionId id, std::vector<Value> values);

std::vector<Value> run_node(const Program& program, const Node& node,
                            const std::vector<Value>& inputs) {
  if (!node.is_call()) return Kernel(node.operation).evaluate(inputs);
  if (node.call == CallKind::kClosure) {
    Closure closure = inputs[0].closure();
    closure.captures.insert(closure.captures.end(), inputs.begin() + 1, inputs.end());
    return run_function(program, closure.function, closure.captures);
  }
  const Arm& arm = node.arms[node.has_selector() ? select_arm(node.call, inputs[0], node.arms) : 0];
  std::vector<Value> arguments;
  arguments.reserve(arm.arguments.size());
  for (int32_t position : arm.arguments) arguments.push_back(inputs[position]);
  return run_function(program, arm.function, arguments);
}

std::vector<Value> run_function(const Program& program, FunctionId id, std::vector<Value> values) {
  const Function& function = program.functions[id];
  values.resize(function.variables.size());
  const auto read = [&](const std::vector<VariableId>& ids) {
    std::vector<Value> list(ids.size());
    for (size_t i = 0; i < ids.size(); ++i)
      if (ids[i] != kOmitted)
        list[i] = function.is_constant(ids[i]) ? function.fact(ids[i]).value : values[ids[i]];
    return list;
  };
  for (const Node& node : function.nodes) {
    const std::vector<Value> outputs = run_node(program, node, read(node.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) values[node.outputs.at(i)] = outputs[i];
  }
  return read(function.results);
}

std::vector<Value> run_lowered(const onnx::Model& model, const std::vector<Value>& inputs) {
  const Program program = onnx::lower(model);
  expect_well_formed(program);
  return run_function(program, Program::kEntry, inputs);
}

struct MeaningCase {
  std::string model;
  std::vector<std::string_view> inputs;
  std::string_view want;
};

void expect_meaning(const onnx::Model& model, const MeaningCase& c) {
  const std::vector<Value> inputs = values_of(c.inputs);
  EXPECT_EQ(show(evaluate_plainly(model, inputs)), c.want) << c.model;
  EXPECT_EQ(show(run_lowered(model, inputs)), c.want) << c.model;
}

onnx::Model model_at_opset(int opset, const std::string& text) {
  return onnx::parse_model_text(fmt::format("<opset_import: [\"\" : {}]> {}", opset, text));
}

TEST(LoweredMeaning, OfTheControlFlowCases) {
  const auto folders = find_backend_cases(TROUPE_TEST_DATA "/cases");
  ASSERT_FALSE(folders.empty());
  for (const std::filesystem::path& folder : folders) {
    const BackendCase test = load_backend_case(folder);
    for (const auto& [inputs, outputs] : test.data_sets) {
      EXPECT_EQ(difference(evaluate_plainly(test.model, inputs), outputs), std::nullopt) << folder;
      EXPECT_EQ(difference(run_lowered(test.model, inputs), outputs), std::nullopt) << folder;
    }
  }
}

TEST(LoweredMeaning, OfProgramsWithFunctionValues) {
  const MeaningCase cases[] = {
      {"closures", {"f32[]{2}", "f32[]{3}", "f32[2]{1,10}"}, "f32[2]{13,49}"},
      {"deep_sum", {"i64[]{100}"}, "i64[]{5050}"},
      {"even_odd", {"i64[]{11}"}, "bool[]{0}"},
      {"fibonacci", {"i64[]{10}"}, "i64[]{55}"},
      {"switch_layer", {"i64[]{-2}", "f32[1]{3}"}, "f32[1]{9}"},
  };
  for (const MeaningCase& c : cases)
    expect_meaning(onnx::load_model(TROUPE_TEST_DATA "/programs/" + c.model + ".onnxtxt"), c);
}

TEST(LoweredMeaning, OfCorners) {
  const MeaningCase cases[] = {
      {"shadows (n, x) => (y) {"
       " y = Loop (n, , x) <body = b (n, c, x) => (c, y) { y = Add (x, n) }> }",
       {"i64[1]{4}", "i64[]{10}"},
       "i64[]{16}"},
      {"ignores_condition (n) => (y) {"
       " y = Loop (n) <body = b (i, c) => (no, i) { no = Not (c) }> }",
       {"i64[]{3}"},
       "i64[3]{0,1,2}"},
      {"lists_of_one (n, c) => (y, z) {"
       " y, z = Loop (n, c) <body = b (int64[1] i, c) => (c, i, c) {}> }",
       {"i64[1]{2}", "bool[1]{1}"},
       "i64[2,1]{0,1} bool[2,1]{1,1}"},
      {"no_trips (n) => (y) { y = Loop (n) <body = b (i, c) => (c, int64 i) {}> }",
       {"i64[]{-1}"},
       "i64[0]{}"},
      {"maps (s, x) => (y) {"
       " y = SequenceMap (s, x, s) <body = b (a, k, b) => (r) { r = Sum (a, k, b) }> }",
       {"seq(f32[]{1};f32[2]{2,3})", "f32[]{10}"},
       "seq(f32[]{12};f32[2]{14,16})"},
      {"maps_nothing (s) => (y) { y = SequenceMap (s) <body = b (a) => (a) {}> }",
       {"seq()"},
       "seq()"},
      {"omits (x, k) => (y, z) { y = l.F (x, k) z = l.F (x, , k) }"
       " <domain: \"l\"> F (x, low, high) => (y, x) { y = Clip (x, low, high) }",
       {"f32[2]{1,3}", "f32[]{2}"},
       "f32[2]{2,3} f32[2]{1,2}"},
      {"omits_condition (n) => (y) { y = l.F (n) }"
       " <domain: \"l\"> F (n, c) => (y) { y = l.G (n, c) }"
       " <domain: \"l\"> G (n, c) => (y) { y = Loop (n, c) <body = b (i, c) => (c, i) {}> }",
       {"i64[]{2}"},
       "i64[2]{0,1}"},
      {"overloads (x) => (y, z) { y = l.F (x) z = l.F:other (x) }"
       " <domain: \"l\"> F (x) => (y) { y = Neg (x) }"
       " <domain: \"l\", overload: \"other\"> F (x) => (x) {}",
       {"i64[]{2}"},
       "i64[]{-2} i64[]{2}"},
      {"refers (c) => (y, z) { y = l.F (c) z = l.F <k = 7> (c) }"
       " <domain: \"l\"> F <k = 5> (c) => (y) {"
       " y = If (c) <then_branch = t () => (r) { r = Constant <value_int = @k> () },"
       "             else_branch = e () => (c) {}> }",
       {"bool[]{1}"},
       "i64[]{5} i64[]{7}"},
  };
  for (const MeaningCase& c : cases) expect_meaning(model_at_opset(18, c.model), c);
}

TEST(LoweredMeaning, OfAScanWithABatchAxis) {
  const std::string sums =
      "sums (lengths, start, x) => (y, z) { y, z = Scan <num_scan_inputs = 1, directions = [1],"
      " body = b (s, e) => (t, float t) { t = Add (s, e) }> ";
  const MeaningCase cases[] = {
      {sums + "(, start, x) }",
       {"none", "f32[2]{0,10}", "f32[2,2]{1,2,3,4}"},
       "f32[2]{3,17} f32[2,2]{2,3,14,17}"},
      {sums + "(lengths, start, x) }",
       {"i64[3]{1,2,0}", "f32[3]{0,10,20}", "f32[3,2]{1,2,3,4,5,6}"},
       "f32[3]{1,17,20} f32[3,2]{1,0,14,17,0,0}"},
  };
  for (const MeaningCase& c : cases) expect_meaning(model_at_opset(8, c.model), c);
}

TEST(LoweredMeaning, UnequalLengthsFail) {
  const MeaningCase cases[] = {
      {"Scan <num_scan_inputs = 2, body = b (p, q) => (p) {}>",
       {"f32[1]{1}", "f32[2]{1,2}"},
       "1 and 2"},
      {"SequenceMap <body = b (p, q) => (p) {}>",
       {"seq(f32[]{1})", "seq()"},
       "the lengths 1 and 0"},
  };
  for (const MeaningCase& c : cases) {
    const onnx::Model model = model_at_opset(18, "g (a, b) => (y) { y = " + c.model + " (a, b) }");
    EXPECT_THAT(outcome_of([&] { return show(run_lowered(model, values_of(c.inputs))); }),
                testing::HasSubstr(c.want));
  }
}

TEST(LoweredMeaning, AKernelThatCannotRunItsGraphRefuses) {
  const onnx::Model model = model_at_opset(
      26,
      "g (q) => (y) { y = ai.onnx.preview.FlexAttention <prob_mod = m (p) => (p) {}> (q, q, q) }");
  EXPECT_THAT(
      outcome_of([&] { return show(run_lowered(model, {parse_value("f32[1,1,1,1]{1}")})); }),
      testing::HasSubstr("prob_mod is not supported"));
}

TEST(LoweredMeaning, OfRandomPrograms) {
  std::string all;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const auto [text, inputs] = random_program(seed);
    const onnx::Model model = onnx::parse_model_text(text);
    ASSERT_EQ(difference(run_lowered(model, inputs), evaluate_plainly(model, inputs)), std::nullopt)
        << "seed " << seed << "\n"
        << text;
    all += text;
  }
  for (const char* form : {"= If", "= Loop", "= Scan", "= SequenceMap", "= local.", "Switch ",
                           "SwitchLayer", "Partial (", "Call"})
    EXPECT_NE(all.find(form), std::string::npos) << form;
}

}  // namespace
}  // namespace troupe::core
