#include "placement/layers.hpp"

#include <set>

#include <re2/re2.h>

namespace troupe::core {

std::vector<int64_t> layers_on(const Plan& plan, WorkerId worker) {
  static const RE2 kLayer(R"((?:^|[./])(?:layers?|blocks?|blk|h)[._ ]?(\d{1,6}))");
  std::set<int64_t> layers;
  for (size_t function = 0; function < plan.functions.size(); ++function) {
    const std::vector<Node>& nodes = plan.program.functions[function].nodes;
    for (size_t position = 0; position < nodes.size(); ++position) {
      int64_t layer = 0;
      if (plan.functions[function].workers[position] == worker &&
          RE2::PartialMatch(nodes[position].name, kLayer, &layer))
        layers.insert(layer);
    }
  }
  return {layers.begin(), layers.end()};
}

}  // namespace troupe::core
