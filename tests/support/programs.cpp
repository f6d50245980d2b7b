#include "tests/support/programs.hpp"

#include <algorithm>

#include "compute/kernel.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {

std::string with_headers(std::string_view text) {
  constexpr std::string_view kOpsets = R"(opset_import: ["" : 18, "local" : 1, "troupe" : 1]>)";
  constexpr std::string_view kKeyword = "function ";
  std::string result = fmt::format("<ir_version: 10, {}\n", kOpsets);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with(kKeyword) &&
        !text.substr(at + kKeyword.size()).starts_with('=')) {
      result += fmt::format("<domain: \"local\", {}\n", kOpsets);
      at += kKeyword.size();
    }
    result += text[at];
  }
  return result;
}

Program program_of(std::string_view text) {
  return onnx::lower(onnx::parse_model_text(with_headers(text)));
}

Program sample_program(std::string_view name) {
  return onnx::lower(
      onnx::load_model(fmt::format("{}/programs/{}.onnxtxt", TROUPE_TEST_DATA, name)));
}

std::vector<Value> values_of(const std::vector<std::string_view>& texts) {
  std::vector<Value> values(texts.size());
  std::ranges::transform(texts, values.begin(), parse_value);
  return values;
}

Tensor tensor_of(const Weight& weight) {
  if (weight.stored) return weight.stored;
  std::vector<Value> sources;
  sources.reserve(weight.sources.size());
  for (const auto& source : weight.sources)
    sources.emplace_back(source ? tensor_of(*source) : Tensor());
  return Kernel(weight.recipe).evaluate(sources)[0].tensor();
}

std::vector<Value> run_straight_through(const Function& function, std::vector<Value> values) {
  values.resize(function.variables.size());
  const auto values_of = [&](const std::vector<VariableId>& ids) {
    std::vector<Value> found;
    for (const VariableId id : ids) {
      if (function.is_constant(id)) values[id] = tensor_of(*function.variables[id].weight);
      found.push_back(id == kOmitted ? Value() : values[id]);
    }
    return found;
  };
  for (const Node& node : function.nodes) {
    const std::vector<Value> outputs = Kernel(node.operation).evaluate(values_of(node.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) values[node.outputs[i]] = outputs[i];
  }
  return values_of(function.results);
}

}  // namespace troupe::core
