#include "launcher/placement/pipeline.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::core {
namespace {

// Times, as the arithmetic operations that a core does meanwhile.
constexpr double kKernelTime = 10'000;
constexpr double kWrittenByteTime = 4;
constexpr double kWeightByteTime = 4;
constexpr double kSentByteTime = 40;
constexpr double kMessageTime = 5e6;

constexpr double kAssumedTrips = 32;
// How far from its even place a cut may move, as a share of one part.
constexpr double kCutLeeway = 0.25;
// What cuts may add to a request's time when workers are optional.
constexpr double kMostAddedTime = 0.05;

struct LineItem {
  FunctionId function;
  size_t node;
  double start;     // the time of all before it
  double cut_time;  // of a cut just before it
};

// The bytes that would cross a cut just before each node. Parameters go straight to their users.
std::vector<double> crossing_bytes(const Function& function, const Estimator& estimator) {
  std::vector<size_t> last_read(function.variables.size(), 0);
  for (size_t position = 0; position < function.nodes.size(); ++position)
    for (VariableId id : function.nodes[position].inputs)
      if (id != kOmitted) last_read[id] = position;
  std::vector<double> bytes(function.nodes.size() + 1);
  for (size_t position = 0; position < function.nodes.size(); ++position) {
    for (VariableId id : function.nodes[position].outputs) {
      if (last_read[id] <= position) continue;
      const double size = estimator.bytes(function.fact(id));
      bytes[position + 1] += size;
      bytes[last_read[id] + 1] -= size;
    }
  }
  for (size_t position = 1; position < bytes.size(); ++position)
    bytes[position] += bytes[position - 1];
  return bytes;
}

double kernel_time(const Function& function, const Node& node, const Estimator& estimator) {
  const double operations = estimator.operations(function, node);
  if (operations == 0) return 0;
  double weight_bytes = 0;
  double written_bytes = 0;
  for (VariableId id : node.inputs)
    if (function.is_constant(id)) weight_bytes += function.variables[id].weight->byte_size();
  for (VariableId id : node.outputs) written_bytes += estimator.bytes(function.fact(id));
  // A lookup reads only as much of its table as it works on.
  weight_bytes = std::min(weight_bytes, operations * sizeof(float));
  return kKernelTime + operations + written_bytes * kWrittenByteTime +
         weight_bytes * kWeightByteTime;
}

// Ends with an item that stands for no node and holds the whole time.
std::vector<LineItem> lay_in_line(const Program& program, const CallGraph& call_graph,
                                  const Estimator& estimator) {
  struct Visit {
    FunctionId function;
    double repeats;
    double outer_cut_time;
    std::vector<double> crossing;
    size_t node = 0;
    size_t arm = 0;
  };
  std::vector<LineItem> line;
  std::vector<bool> seen(program.functions.size());
  std::vector<Visit> path = {
      {Program::kEntry, 1, 0, crossing_bytes(program.functions[0], estimator)}};
  double time = 0;
  while (!path.empty()) {
    Visit& visit = path.back();
    const Function& function = program.functions[visit.function];
    if (visit.node == function.nodes.size()) {
      path.pop_back();
      continue;
    }
    const Node& node = function.nodes[visit.node];
    const double data_time =
        visit.outer_cut_time + visit.repeats * visit.crossing[visit.node] * kSentByteTime;
    if (visit.arm < node.arms.size()) {
      const FunctionId callee = node.arms[visit.arm++].function;
      if (seen[callee]) continue;
      seen[callee] = true;
      double repeats = visit.repeats;
      if (!call_graph.in_one_group(visit.function, callee) && call_graph.is_recursive(callee))
        repeats = std::min(repeats * kAssumedTrips, std::pow(kAssumedTrips, 4));
      path.push_back(
          {callee, repeats, data_time, crossing_bytes(program.functions[callee], estimator)});
      continue;
    }
    line.push_back({visit.function, visit.node++, time, data_time + visit.repeats * kMessageTime});
    time += visit.repeats * kernel_time(function, node, estimator);
    visit.arm = 0;
  }
  line.push_back({-1, 0, time, 0});
  return line;
}

// Where each part after the first begins. Every part gets some work, while there is enough.
std::vector<size_t> choose_cuts(const std::vector<LineItem>& line, int32_t parts) {
  std::vector<size_t> working;
  for (size_t i = 0; i + 1 < line.size(); ++i)
    if (line[i + 1].start > line[i].start) working.push_back(i);
  parts = std::min<int64_t>(parts, std::ssize(working));

  std::vector<size_t> cuts;
  auto previous = working.begin();
  for (int32_t left = parts; left > 1; --left) {
    const double share = (line.back().start - line[*previous].start) / left;
    const double even = line[*previous].start + share;
    const auto first = previous + 1;
    const auto end = working.end() - (left - 2);
    const auto at_time = [&](double time) {
      return std::ranges::lower_bound(first, end, time, {},
                                      [&](size_t i) { return line[i].start; });
    };
    const auto badness = [&](size_t i) {
      const double distance = std::abs(line[i].start - even);
      const double too_far = std::max(distance - kCutLeeway * share, 0.0);
      return std::pair(too_far, distance + line[i].cut_time);
    };
    const auto low = at_time(even - kCutLeeway * share);
    const auto high = at_time(even + kCutLeeway * share);
    previous = std::ranges::min_element(low == first ? low : low - 1, high == end ? high : high + 1,
                                        {}, badness);
    cuts.push_back(*previous);
  }
  return cuts;
}

}  // namespace

void cut_pipeline(Plan& plan, const CallGraph& call_graph, const Estimator& estimator,
                  bool use_all) {
  const std::vector<LineItem> line = lay_in_line(plan.program, call_graph, estimator);
  std::vector<size_t> cuts;
  for (int32_t parts = plan.worker_count; parts >= 1; --parts) {
    cuts = choose_cuts(line, parts);
    double added = 0;
    for (size_t cut : cuts) added += line[cut].cut_time;
    if (use_all || added <= kMostAddedTime * line.back().start) break;
  }
  for (size_t i = 0; i + 1 < line.size(); ++i)
    plan.functions[line[i].function].workers[line[i].node] =
        std::ranges::upper_bound(cuts, i) - cuts.begin();
}

}  // namespace troupe::core
