#include "tests/analysis/rewriting.hpp"

#include <map>
#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/evaluator.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

class RandomInputs {
 public:
  // Floats are in [-1, 1], and anything else is 0 or 1. Each symbol has another size.
  Tensor like(const Fact& fact) {
    Shape shape;
    for (const Dim& dim : fact.shape.dims())
      shape.push_back(dim.is_constant()
                          ? dim.constant()
                          : sizes_.try_emplace(to_string(dim), 2 + sizes_.size()).first->second);
    Tensor tensor(fact.type, shape);
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (int64_t i = 0; i < tensor.size(); ++i)
      set_number(tensor, i, is_float(fact.type) ? uniform(random_) : random_() % 2);
    return tensor;
  }

 private:
  std::minstd_rand random_;
  std::map<std::string, int64_t> sizes_;
};

}  // namespace

std::string operators_after_rewrites(std::string_view graph, int opset) {
  onnx::Model model = onnx::parse_model_text(
      fmt::format("<ir_version: 10, opset_import: [\"\": {}]> model {}", opset, graph));
  RandomInputs random;
  std::vector<Value> inputs;
  for (const onnx::ValueInfo& port : std::exchange(model.graph.inputs, {})) {
    if (port.name.starts_with('w')) {
      model.graph.initializers.push_back({port.name, random.like(port.type)});
    } else {
      model.graph.inputs.push_back(port);
      inputs.emplace_back(random.like(port.type));
    }
  }

  const std::vector<Value> want = evaluate_plainly(model, inputs);
  const bool is_narrow = is_narrow_float(want.at(0).tensor().type());
  const Tolerance tolerance = is_narrow ? Tolerance{1e-2, 1e-2} : Tolerance{1e-5, 1e-5};
  std::string operators;
  for (const bool rewrites : {false, true}) {
    const Function entry =
        analyse(onnx::lower(model), {.rewrites = rewrites}).program.functions.at(0);
    if (const auto wrong = difference(run_straight_through(entry, inputs), want, tolerance))
      return fmt::format("{} rewrites: {}", rewrites ? "with" : "without", *wrong);
    operators.clear();
    for (const Node& node : entry.nodes)
      operators += (operators.empty() ? "" : " ") + node.operation.type;
  }
  return operators;
}

void GraphHead::expect_rewrites(std::initializer_list<RewriteRow> rows) const {
  for (const RewriteRow& row : rows)
    EXPECT_EQ(operators_after_rewrites(fmt::format("{} {} }}", text, row.nodes)), row.want)
        << row.why;
}

}  // namespace troupe::core
