#include "formats/mindir/masked_assignments.hpp"

#include <unordered_map>

#include "formats/onnx/limits.hpp"

namespace troupe::core::mindir {
namespace {

bool has_open_length(const Type& type) {
  return type.shape.has_rank() && type.shape.rank() > 0 && !type.shape[0].is_constant();
}

// What is known of the values of one graph, as far as it has been read.
class Origins {
 public:
  Origins(const Model& model, const Graph& graph) : model_(model) {
    for (const ValueInfo& input : graph.inputs) origins_[input.name].type = &input.type;
  }

  void add(const Node& node) {
    Origin origin{&node, &node.type, nullptr};
    // The last input decides, as the indices of a gather do.
    if (has_open_length(node.type))
      for (const std::string& input : node.inputs)
        if (const Node* counter = of(input).counted_by) origin.counted_by = counter;
    if (is_use_of(node, "NonZero", 1) || is_use_of(node, "MaskedSelect", 2))
      origin.counted_by = &node;
    origins_[node.output] = origin;
  }

  // The inputs of the assignment that this node stands for, or none.
  std::vector<std::string> assignment_in(const Node& node, onnx::Allowance& names) const {
    if (!is_use_of(node, "Select", 3)) return {};
    const Node* mask = broadcast_behind(node.inputs[0]);
    const Node* values = broadcast_behind(node.inputs[1]);
    if (mask == nullptr || values == nullptr) return {};
    names.spend(std::ssize(mask->inputs[0]) + std::ssize(values->inputs[0]));
    const Origin given = of(values->inputs[0]);
    if (given.type == nullptr || !has_open_length(*given.type)) return {};

    // In a true choice the values are as long as the result, and `where` broadcasts all three.
    const bool are_picked = given.counted_by != nullptr &&
                            given.counted_by != of(node.inputs[0]).counted_by &&
                            given.counted_by != of(node.inputs[2]).counted_by;
    const bool result_is_fixed = node.type.shape.has_rank() && !has_open_length(node.type) &&
                                 broadcast_behind(node.inputs[2]) == nullptr;
    if (!are_picked && !result_is_fixed) return {};
    return {node.inputs[2], mask->inputs[0], values->inputs[0]};
  }

 private:
  struct Origin {
    const Node* node = nullptr;
    const Type* type = nullptr;
    const Node* counted_by = nullptr;  // the value has a row for each true element that this found
  };

  Origin of(const std::string& name) const {
    const auto found = origins_.find(name);
    return found == origins_.end() ? Origin() : found->second;
  }

  bool is_use_of(const Node& node, std::string_view primitive, size_t input_count) const {
    const auto found = model_.primitives.find(node.callee);
    return found != model_.primitives.end() && found->second.type == primitive &&
           node.inputs.size() == input_count;
  }

  const Node* broadcast_behind(const std::string& name) const {
    const Node* node = of(name).node;
    return node != nullptr && is_use_of(*node, "BroadcastTo", 2) ? node : nullptr;
  }

  const Model& model_;
  std::unordered_map<std::string_view, Origin> origins_;
};

}  // namespace

void restore_masked_assignments(Model& model) {
  const std::string assignment(kMaskedAssignment);
  // Many nodes may name one broadcast, and each would copy the names of its inputs.
  onnx::Allowance names(onnx::kMaxParts, "bytes in the names of masks and of their values");
  for (Graph& graph : model.graphs) {
    Origins origins(model, graph);
    for (Node& node : graph.nodes) {
      if (std::vector<std::string> inputs = origins.assignment_in(node, names); !inputs.empty()) {
        model.primitives[assignment].type = assignment;
        node.callee = assignment;
        node.inputs = std::move(inputs);
      }
      origins.add(node);
    }
  }
}

}  // namespace troupe::core::mindir
