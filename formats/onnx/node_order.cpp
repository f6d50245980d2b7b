#include "formats/onnx/node_order.hpp"

#include <span>
#include <unordered_set>

#include "formats/onnx/limits.hpp"
#include "formats/onnx/name_table.hpp"

namespace troupe::core::onnx {
namespace {

// A node that waits for the makers of its inputs.
struct WaitingNode {
  size_t node;
  std::vector<std::string_view> reads;
  size_t next = 0;

  std::string_view awaited() const { return reads[next - 1]; }
};

[[noreturn]] void refuse_cycle(std::span<const WaitingNode> cycle) {
  constexpr size_t kMostShown = 8;
  std::string text = fmt::format("\"{}\"", cycle.back().awaited());
  for (const WaitingNode& waiting : cycle.first(std::min(cycle.size(), kMostShown)))
    text += fmt::format(" needs \"{}\"", waiting.awaited());
  throw ModelError("the nodes form a cycle: {}{}", text, cycle.size() > kMostShown ? " ..." : "");
}

}  // namespace

std::vector<const Node*> NodeOrder::sorted(const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes;
  // A node that defines an input or initializer again is at fault for that, and not for a cycle.
  constexpr size_t kNoNode = SIZE_MAX;
  NameTable<size_t> makers;
  makers.insert("", kNoNode);
  for (const ValueInfo& input : graph.inputs) makers.insert(input.name, kNoNode);
  for (const Initializer& initializer : graph.initializers)
    makers.insert(initializer.name, kNoNode);
  for (size_t i = 0; i < nodes.size(); ++i)
    for (const std::string& output : nodes[i].outputs) makers.insert(output, i);

  enum class State : uint8_t { kNew, kWaiting, kPlaced };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<WaitingNode> stack;
  const auto visit = [&](size_t node) {
    if (node == kNoNode || states[node] == State::kPlaced) return;
    if (states[node] == State::kWaiting)
      refuse_cycle({std::ranges::find(stack, node, &WaitingNode::node), stack.end()});
    states[node] = State::kWaiting;
    stack.push_back({node, names_read_by(nodes[node])});
  };

  std::vector<const Node*> order;
  order.reserve(nodes.size());
  for (size_t first = 0; first < nodes.size(); ++first) {
    for (visit(first); !stack.empty();) {
      WaitingNode& top = stack.back();
      if (top.next == top.reads.size()) {
        states[top.node] = State::kPlaced;
        order.push_back(&nodes[top.node]);
        stack.pop_back();
      } else if (const size_t* maker = makers.find(top.reads[top.next++])) {
        visit(*maker);
      }
    }
  }
  return order;
}

NodeOrder::Names NodeOrder::names_read_by(const Node& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, value] : node.attributes) {
    if (const auto* subgraph = std::get_if<Subgraph>(&value)) {
      const Names& outer = outer_names_of(**subgraph);
      names.insert(names.end(), outer.begin(), outer.end());
    }
  }
  return names;
}

const NodeOrder::Names& NodeOrder::outer_names_of(const Graph& graph) {
  if (const auto known = outer_names_.find(&graph); known != outer_names_.end())
    return known->second;
  const NestingLevel level(depth_);
  std::unordered_set<std::string_view> seen;
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const Initializer& initializer : graph.initializers) seen.insert(initializer.name);
  for (const Node& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());

  Names outer;
  for (const Node& node : graph.nodes)
    for (std::string_view name : names_read_by(node))
      if (seen.insert(name).second) outer.push_back(name);
  for (const ValueInfo& output : graph.outputs)
    if (seen.insert(output.name).second) outer.emplace_back(output.name);
  return outer_names_[&graph] = std::move(outer);
}

}  // namespace troupe::core::onnx
