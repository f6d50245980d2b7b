#include "placement/sharding/rounds.hpp"

#include <algorithm>

#include "graph/emit.hpp"

namespace troupe::core {
namespace {

struct Round {
  std::vector<PlacedNode> kernels;
  std::vector<PlacedNode> calls;
};

std::vector<bool> find_needed(const std::vector<PlacedNode>& nodes, const Function& function) {
  std::vector<bool> is_read(function.variables.size());
  const auto read = [&](const std::vector<VariableId>& ids) {
    for (const VariableId id : ids)
      if (id != kOmitted) is_read[id] = true;
  };
  read(function.results);
  std::vector<bool> needed(nodes.size());
  for (size_t position = nodes.size(); position-- > 0;) {
    const Node& node = nodes[position].node;
    needed[position] =
        node.is_call() || is_emit(node) ||
        std::ranges::any_of(node.outputs, [&](VariableId id) { return is_read[id]; });
    if (needed[position]) read(node.inputs);
  }
  return needed;
}

// Each node is in the first round in which it, and the pieces that join it, have their inputs.
std::vector<Round> earliest_rounds(std::vector<PlacedNode> nodes, const Function& function) {
  struct Made {
    size_t round;
    WorkerId worker;  // kLauncher for a call's result, which is no stage's own
  };
  const std::vector<bool> needed = find_needed(nodes, function);
  std::vector<std::optional<Made>> made(function.variables.size());
  std::vector<Round> rounds(1);
  size_t last_call = 0;
  const auto earliest = [&](const PlacedNode& placed) {
    size_t round = placed.node.is_call() ? last_call : 0;
    for (const VariableId id : placed.node.inputs) {
      if (id == kOmitted || !made[id]) continue;
      const bool waits = !placed.node.is_call() && made[id]->worker != placed.worker;
      round = std::max(round, made[id]->round + (waits ? 1 : 0));
    }
    return round;
  };

  for (size_t first = 0, end = 1; first < nodes.size(); first = end++) {
    while (end < nodes.size() && nodes[end].joins_previous) ++end;
    size_t round = 0;
    for (size_t i = first; i < end; ++i) round = std::max(round, earliest(nodes[i]));
    // The last node may be a tail call, which must stay last.
    if (end == nodes.size() && nodes[first].node.is_call()) round = rounds.size() - 1;
    for (size_t i = first; i < end; ++i) {
      if (!needed[i]) continue;
      const bool is_call = nodes[i].node.is_call();
      for (const VariableId id : nodes[i].node.outputs)
        made[id] = Made{round, is_call ? kLauncher : nodes[i].worker};
      if (is_call) last_call = round;
      rounds.resize(std::max(rounds.size(), round + 1));
      (is_call ? rounds[round].calls : rounds[round].kernels).push_back(std::move(nodes[i]));
    }
  }
  return rounds;
}

// Neighbours on one worker become one stage, which would wait for the later round's inputs before
// it did the earlier round's work. So another worker's kernel must come between them.
void keep_apart(Round& earlier, Round& later) {
  if (earlier.kernels.empty() || !earlier.calls.empty() || later.kernels.empty()) return;
  const auto is_elsewhere = [last = earlier.kernels.back().worker](const PlacedNode& placed) {
    return placed.worker != last;
  };
  if (is_elsewhere(later.kernels.front())) return;
  std::ranges::stable_partition(later.kernels, is_elsewhere);
  if (is_elsewhere(later.kernels.front())) return;
  const auto other = std::find_if(earlier.kernels.rbegin(), earlier.kernels.rend(), is_elsewhere);
  if (other != earlier.kernels.rend())
    std::rotate(other.base() - 1, other.base(), earlier.kernels.end());
}

}  // namespace

std::vector<PlacedNode> in_rounds(std::vector<PlacedNode> nodes, const Function& function) {
  std::vector<Round> rounds = earliest_rounds(std::move(nodes), function);
  for (size_t i = 0; i < rounds.size(); ++i) {
    std::ranges::stable_sort(rounds[i].kernels, {}, &PlacedNode::worker);
    if (i > 0) keep_apart(rounds[i - 1], rounds[i]);
  }
  std::vector<PlacedNode> ordered;
  for (Round& round : rounds)
    for (auto* part : {&round.kernels, &round.calls})
      std::ranges::move(*part, std::back_inserter(ordered));
  return ordered;
}

}  // namespace troupe::core
