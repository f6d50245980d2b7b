#include "graph/program.hpp"

#include <unordered_set>

#include "base/error.hpp"

namespace troupe::core {

std::shared_ptr<const Weight> Weight::of(const Tensor& tensor) {
  return std::make_shared<const Weight>(Weight{tensor.type(), tensor.shape(), tensor});
}

VariableId Function::add_variable(std::string variable_name, Fact fact) {
  variables.push_back({std::move(variable_name), std::move(fact)});
  return static_cast<VariableId>(variables.size() - 1);
}

VariableId Function::add_constant(std::string constant_name, std::shared_ptr<const Weight> weight) {
  const VariableId id =
      add_variable(std::move(constant_name),
                   {.type = weight->type, .shape = weight->shape, .value = weight->stored});
  variables[id].weight = std::move(weight);
  return id;
}

const Fact& Function::fact(VariableId id) const {
  static const Fact none = Fact::none();
  return id == kOmitted ? none : variables[id].fact;
}

bool Function::ends_in_tail_call() const {
  return !nodes.empty() && nodes.back().is_call() && nodes.back().outputs == results;
}

std::string to_string(const Node& node) {
  // A troupe.Fail speaks for the node that it replaces.
  const std::string name = node.operation.is_own("Fail") ? node.operation.text("operator", "Fail")
                                                         : to_string(node.operation);
  return fmt::format("node \"{}\" ({})", node.name, name);
}

std::vector<const Weight*> with_sources(std::span<const Weight* const> weights) {
  std::vector<const Weight*> order;
  std::unordered_set<const Weight*> seen;
  std::vector<std::pair<const Weight*, size_t>> path;  // each with the source that is next
  const auto visit = [&](const Weight* weight) {
    if (weight != nullptr && seen.insert(weight).second) path.emplace_back(weight, 0);
  };
  for (const Weight* root : weights) {
    visit(root);
    while (!path.empty()) {
      auto& [weight, next] = path.back();
      if (next < weight->sources.size()) {
        visit(weight->sources[next++].get());
        continue;
      }
      order.push_back(weight);
      path.pop_back();
    }
  }
  return order;
}

}  // namespace troupe::core
