#pragma once

#include <cstdint>
#include <vector>

#include "analysis/estimate.hpp"
#include "graph/call_graph.hpp"

namespace troupe::core {

// A program as the partitioner sees it: all nodes in one line, each callee where it is first
// called, with what they cost and what passes between them.
struct Workload {
  using Position = int32_t;
  static constexpr Position kOutside = -1;

  struct Task {
    FunctionId function;
    int32_t node;
    double repeats;  // in one request
    KernelWork work;
    std::vector<int32_t> holdings;
    double live_bytes = 0;    // of the values that are not holdings
    double input_bytes = 0;   // of the model's inputs that it is the first to read
    double output_bytes = 0;  // of the model's outputs that it makes
    // What a cut just before it adds to one request.
    double cut_bytes = 0;
    double cut_messages = 0;

    bool works() const { return work.operations > 0; }
  };

  // A value, and the kernels that read it, in whichever function.
  struct Flow {
    Position maker;  // kOutside for an input
    double bytes;
    std::vector<Position> readers;  // sorted
  };

  // What lies on the worker of each of these tasks for a whole request: a weight, an input, an
  // output, the state of a loop, or a pool of pages.
  struct Holding {
    double bytes;
    bool is_weight;
    std::vector<Position> tasks;
  };

  std::vector<Task> tasks;
  std::vector<Flow> flows;
  std::vector<Holding> holdings;

  Position size() const { return static_cast<Position>(tasks.size()); }
  // How often a value goes to this reader. What a loop only hands on goes once.
  double deliveries(const Flow& flow, Position reader) const;
  // After these, such values take no memory.
  void forget_passing_values();
  void forget_held_values();
};

Workload workload_of(const Program& program, const CallGraph& call_graph,
                     const Estimator& estimator);

}  // namespace troupe::core
