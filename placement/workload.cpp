#include "placement/workload.hpp"

#include <algorithm>
#include <unordered_map>

#include "placement/repeats.hpp"

namespace troupe::core {
namespace {

using Position = Workload::Position;

std::vector<Workload::Task> lay_in_line(const Program& program, const CallGraph& call_graph,
                                        const Estimator& estimator) {
  struct Visit {
    FunctionId function;
    int32_t node = 0;
    size_t arm = 0;
  };
  const std::vector<double> repeats = expected_repeats(program, call_graph);
  std::vector<Workload::Task> tasks;
  std::vector<bool> seen(program.functions.size());
  seen[Program::kEntry] = true;
  for (std::vector<Visit> path = {{Program::kEntry}}; !path.empty();) {
    Visit& visit = path.back();
    const Function& function = program.functions[visit.function];
    if (visit.node == std::ssize(function.nodes)) {
      path.pop_back();
    } else if (const Node& node = function.nodes[visit.node]; visit.arm < node.arms.size()) {
      const FunctionId callee = node.arms[visit.arm++].function;
      if (!seen[callee]) path.push_back({callee});
      seen[callee] = true;
    } else {
      tasks.push_back(
          {visit.function, visit.node++, repeats[visit.function], estimator.work(function, node)});
      visit.arm = 0;
    }
  }
  return tasks;
}

// Follows values through calls and returns to the kernels that read them, as gates and exits do.
class ReaderFinder {
 public:
  struct Found {
    std::vector<Position> readers;
    bool is_output = false;
  };

  ReaderFinder(const Program& program, const std::vector<Workload::Task>& tasks) {
    for (const Function& function : program.functions)
      uses_.emplace_back(function.variables.size());
    for (VariableId id : program.functions[Program::kEntry].results)
      if (id != kOmitted) uses_[Program::kEntry][id].is_output = true;
    for (Position position = 0; position < std::ssize(tasks); ++position) {
      const FunctionId caller = tasks[position].function;
      const Node& node = program.functions[caller].nodes[tasks[position].node];
      for (VariableId id : node.inputs)
        if (id != kOmitted && !node.is_call()) uses_[caller][id].readers.push_back(position);
      for (const Arm& arm : node.arms) {
        for (int32_t i = 0; i < std::ssize(arm.arguments); ++i)
          join(caller, node.inputs[arm.arguments[i]], arm.function, arm.capture_count + i);
        const std::vector<VariableId>& results = program.functions[arm.function].results;
        for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i)
          join(arm.function, results[i], caller, node.outputs[i]);
      }
    }
  }

  Found find(FunctionId function, VariableId variable) {
    Found found;
    std::vector<Use*> pending = {&uses_[function][variable]};
    pending.back()->search = ++search_;
    while (!pending.empty()) {
      const Use& use = *pending.back();
      pending.pop_back();
      found.readers.insert(found.readers.end(), use.readers.begin(), use.readers.end());
      found.is_output |= use.is_output;
      for (Use* next : use.becomes)
        if (std::exchange(next->search, search_) != search_) pending.push_back(next);
    }
    std::ranges::sort(found.readers);
    return found;
  }

 private:
  struct Use {
    std::vector<Position> readers;
    std::vector<Use*> becomes;
    bool is_output = false;
    int64_t search = 0;  // the last one that came by
  };

  void join(FunctionId from_function, VariableId from, FunctionId to_function, VariableId to) {
    if (from != kOmitted) uses_[from_function][from].becomes.push_back(&uses_[to_function][to]);
  }

  std::vector<std::vector<Use>> uses_;
  int64_t search_ = 0;
};

class WorkloadBuilder {
 public:
  WorkloadBuilder(const Program& program, const CallGraph& call_graph, const Estimator& estimator)
      : program_(program),
        estimator_(estimator),
        workload_{lay_in_line(program, call_graph, estimator)},
        finder_(program, workload_.tasks),
        live_changes_(workload_.size() + 1),
        cut_changes_(workload_.size() + 1) {}

  Workload build() && {
    if (workload_.tasks.empty()) return {};
    add_weights();
    add_inputs();
    for (Position position = 0; position < workload_.size(); ++position) add_results(position);
    for (int32_t id = 0; id < std::ssize(workload_.holdings); ++id)
      for (Position position : workload_.holdings[id].tasks)
        workload_.tasks[position].holdings.push_back(id);

    double live = 0;
    double crossing = 0;
    for (Position position = 0; position < workload_.size(); ++position) {
      Workload::Task& task = workload_.tasks[position];
      live += live_changes_[position];
      crossing += cut_changes_[position];
      task.live_bytes = std::max(live, 0.0);
      task.cut_bytes = std::max(crossing, 0.0);
      if (position == 0) continue;
      // Inside a loop, the next trip has to go back.
      const double repeats = std::min(task.repeats, workload_.tasks[position - 1].repeats);
      task.cut_messages = repeats > 1 ? 2 * repeats : repeats;
    }
    return std::move(workload_);
  }

 private:
  // Larger values fit no machine, and would swallow the small ones in a running sum.
  static constexpr double kMostBytes = 1e14;

  double bytes_of(const Fact& fact) const { return std::min(estimator_.bytes(fact), kMostBytes); }

  void add_weights() {
    std::unordered_map<const Weight*, size_t> known;
    for (FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
      const Function& function = program_.functions[id];
      for (VariableId variable = 0; variable < std::ssize(function.variables); ++variable) {
        const Weight* weight = function.variables[variable].weight.get();
        if (weight == nullptr) continue;
        const auto [place, is_new] = known.try_emplace(weight, workload_.holdings.size());
        if (is_new) workload_.holdings.push_back({static_cast<double>(weight->byte_size()), true});
        std::vector<Position>& tasks = workload_.holdings[place->second].tasks;
        const ReaderFinder::Found found = finder_.find(id, variable);
        tasks.insert(tasks.end(), found.readers.begin(), found.readers.end());
        if (found.is_output) tasks.push_back(workload_.size() - 1);
      }
    }
  }

  void add_inputs() {
    const Function& entry = program_.functions[Program::kEntry];
    for (VariableId input = 0; input < entry.parameter_count; ++input) {
      const std::vector<Position> readers = finder_.find(Program::kEntry, input).readers;
      if (readers.empty()) continue;
      const double bytes = bytes_of(entry.fact(input));
      workload_.tasks[readers.front()].input_bytes += bytes;
      workload_.holdings.push_back({bytes, false, readers});
      workload_.flows.push_back({Workload::kOutside, bytes, readers});
    }
  }

  void add_results(Position maker) {
    Workload::Task& task = workload_.tasks[maker];
    const Function& function = program_.functions[task.function];
    if (function.nodes[task.node].is_call()) return;
    if (const double bytes = estimator_.state_bytes(function, function.nodes[task.node]); bytes > 0)
      workload_.holdings.push_back({bytes, false, {maker}});
    for (VariableId output : function.nodes[task.node].outputs) {
      auto [readers, is_output] = finder_.find(task.function, output);
      const double bytes = bytes_of(function.fact(output));
      const bool is_carried = !readers.empty() && readers.front() <= maker;
      if (is_output) task.output_bytes += bytes;
      if (is_output || is_carried)
        workload_.holdings.push_back({bytes, false, {maker}});
      else
        add_between(live_changes_, maker, (readers.empty() ? maker : readers.back()) + 1, bytes);
      const Workload::Flow& flow =
          workload_.flows.emplace_back(Workload::Flow{maker, bytes, std::move(readers)});
      const auto after = std::ranges::upper_bound(flow.readers, maker);
      add_crossings(flow, flow.readers.begin(), after);
      add_crossings(flow, flow.readers.rbegin(), std::reverse_iterator(after));
    }
  }

  // The readers are on one side of the maker, the farthest first. A value crosses a cut as often as
  // the busiest reader beyond it needs.
  template <class Iterator>
  void add_crossings(const Workload::Flow& flow, Iterator reader, const Iterator& end) {
    for (double counted = 0; reader != end; ++reader) {
      const double more = std::max(workload_.deliveries(flow, *reader) - counted, 0.0);
      const auto [first, last] = std::minmax(flow.maker, *reader);
      add_between(cut_changes_, first + 1, last + 1, more * flow.bytes);
      counted += more;
    }
  }

  static void add_between(std::vector<double>& changes, Position first, Position end,
                          double bytes) {
    changes[first] += bytes;
    changes[end] -= bytes;
  }

  const Program& program_;
  const Estimator& estimator_;
  Workload workload_;
  ReaderFinder finder_;
  std::vector<double> live_changes_;
  std::vector<double> cut_changes_;
};

}  // namespace

double Workload::deliveries(const Flow& flow, Position reader) const {
  return std::min(flow.maker == kOutside ? 1 : tasks[flow.maker].repeats, tasks[reader].repeats);
}

void Workload::forget_passing_values() {
  for (Task& task : tasks) task.live_bytes = 0;
}

void Workload::forget_held_values() {
  for (Holding& holding : holdings)
    if (!holding.is_weight) holding.bytes = 0;
}

Workload workload_of(const Program& program, const CallGraph& call_graph,
                     const Estimator& estimator) {
  return WorkloadBuilder(program, call_graph, estimator).build();
}

}  // namespace troupe::core
