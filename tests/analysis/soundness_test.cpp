// Every value that an analysed program computes fits the fact that analysis gave it.

#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "compute/kernel.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "graph/selector.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/fits.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/random_program.hpp"

namespace troupe::core {
namespace {

using Symbols = std::map<std::string, int64_t>;

class CheckedRun {
 public:
  explicit CheckedRun(const Program& program) : program_(program) {}

  // A symbol takes its value where it is first seen. Local ones are not passed to callees.
  std::vector<Value> call(FunctionId id, std::vector<Value> values, Symbols symbols) {
    const Function& function = program_.functions[id];
    std::erase_if(symbols, [](const auto& symbol) { return symbol.first.starts_with('?'); });
    values.resize(function.variables.size());
    const auto check = [&](VariableId variable) {
      const Fact& fact = function.fact(variable);
      const Tensor& tensor = values[variable].tensor();
      if (tensor && fact.shape.has_rank() && fact.shape.rank() == tensor.rank())
        for (int64_t axis = 0; axis < tensor.rank(); ++axis)
          if (const auto name = fact.shape[axis].symbol_name())
            symbols.try_emplace(*name, tensor.dim(axis));
      EXPECT_EQ(misfit(values[variable], fact, symbols), std::nullopt)
          << function.variables[variable].name << " in " << function.name;
      ++checked;
    };
    const auto read = [&](const std::vector<VariableId>& ids) {
      std::vector<Value> found(ids.size());
      for (size_t i = 0; i < ids.size(); ++i)
        if (ids[i] != kOmitted)
          found[i] = function.is_constant(ids[i]) ? tensor_of(*function.variables[ids[i]].weight)
                                                  : values[ids[i]];
      return found;
    };

    for (VariableId parameter = 0; parameter < function.parameter_count; ++parameter)
      check(parameter);
    for (const Node& node : function.nodes) {
      const std::vector<Value> inputs = read(node.inputs);
      const std::vector<Value> outputs = node.is_call() ? call_arm(node, inputs, symbols)
                                                        : Kernel(node.operation).evaluate(inputs);
      for (size_t i = 0; i < outputs.size(); ++i) {
        values[node.outputs[i]] = outputs[i];
        check(node.outputs[i]);
      }
    }
    return read(function.results);
  }

  int64_t checked = 0;

 private:
  std::vector<Value> call_arm(const Node& node, const std::vector<Value>& inputs,
                              const Symbols& symbols) {
    const Arm& arm =
        node.arms[select_arm(node.call, node.has_selector() ? inputs[0] : Value(), node.arms)];
    std::vector<Value> arguments;
    if (node.call == CallKind::kClosure) arguments = inputs[0].closure().captures;
    for (const int32_t position : arm.arguments) arguments.push_back(inputs[position]);
    return call(arm.function, arguments, symbols);
  }

  const Program& program_;
};

// Gives the results of the rewritten program.
std::vector<Value> expect_sound(const Program& imported, const std::vector<Value>& given) {
  std::vector<Value> inputs;
  inputs.reserve(imported.inputs.size());
  auto next = given.begin();
  for (const Port& port : imported.inputs)
    inputs.push_back(port.fallback ? port.fallback : *next++);
  std::vector<Value> results;
  for (const bool rewrites : {false, true}) {
    const Analysis analysis = analyse(imported, {.rewrites = rewrites});
    CheckedRun run(analysis.program);
    results = run.call(Program::kEntry, inputs, {});
    EXPECT_GE(run.checked, std::ssize(inputs));
    for (size_t i = 0; i < results.size(); ++i)
      EXPECT_EQ(misfit(results[i], analysis.outputs[i], {}), std::nullopt);
  }
  return results;
}

TEST(Soundness, HoldsForEveryModelAndCase) {
  const auto folders = find_backend_cases(TROUPE_TEST_DATA);
  ASSERT_GE(folders.size(), 23);
  for (const std::filesystem::path& folder : folders) {
    SCOPED_TRACE(folder.filename().string());
    const BackendCase tested = load_backend_case(folder);
    const Program program = onnx::lower(tested.model);
    for (const DataSet& data : tested.data_sets)
      EXPECT_EQ(difference(expect_sound(program, data.inputs), data.outputs, tested.tolerance),
                std::nullopt);
  }
}

TEST(Soundness, HoldsForTheSamplePrograms) {
  const std::pair<std::string, std::vector<std::string_view>> cases[] = {
      {"closures", {"f32[]{2}", "f32[]{3}", "f32[2]{1,10}"}},
      {"deep_sum", {"i64[]{20}"}},
      {"even_odd", {"i64[]{21}"}},
      {"fibonacci", {"i64[]{8}"}},
      {"switch_layer", {"i64[]{1}", "f32[1]{3}"}},
  };
  for (const auto& [name, inputs] : cases) {
    SCOPED_TRACE(name);
    expect_sound(sample_program(name), values_of(inputs));
  }
}

TEST(Soundness, HoldsForRandomPrograms) {
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const RandomProgram random = random_program(seed);
    expect_sound(onnx::lower(onnx::parse_model_text(random.text)), random.inputs);
  }
}

}  // namespace
}  // namespace troupe::core
