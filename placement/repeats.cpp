#include "placement/repeats.hpp"

#include <algorithm>

namespace troupe::core {

std::vector<double> expected_repeats(const Program& program, const CallGraph& call_graph) {
  constexpr double kAssumedTrips = 32;  // of a loop or a recursion
  constexpr double kMostRepeats = 1e9;
  std::vector<double> repeats(program.functions.size());
  repeats[Program::kEntry] = 1;
  for (auto group = call_graph.groups().rbegin(); group != call_graph.groups().rend(); ++group) {
    double entries = 0;
    for (FunctionId id : *group) entries += repeats[id];
    const double trips = call_graph.is_recursive(group->front()) ? kAssumedTrips : 1;
    for (FunctionId id : *group) {
      repeats[id] = std::min(entries * trips, kMostRepeats);
      const auto stays = [&](const Arm& arm) { return call_graph.in_one_group(id, arm.function); };
      for (const Node& node : program.functions[id].nodes) {
        // The arm that ends a loop is taken once.
        const bool may_go_on = std::ranges::any_of(node.arms, stays);
        for (const Arm& arm : node.arms)
          if (!stays(arm))
            repeats[arm.function] += may_go_on ? entries : repeats[id] / std::ssize(node.arms);
      }
    }
  }
  return repeats;
}

}  // namespace troupe::core
