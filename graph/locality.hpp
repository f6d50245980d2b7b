#pragma once

#include <optional>
#include <vector>

#include "graph/call_graph.hpp"
#include "graph/plan.hpp"

namespace troupe::core {

// The workers that something touches: none, one, or several.
class Spread {
 public:
  Spread() = default;
  explicit Spread(WorkerId worker) : worker_(worker) {}

  void add(const Spread& other) {
    several_ |= other.several_ || (worker_ && other.worker_ && worker_ != other.worker_);
    if (!worker_) worker_ = other.worker_;
  }
  bool fits_on(WorkerId worker) const { return !several_ && worker_.value_or(worker) == worker; }
  std::optional<WorkerId> only_worker() const { return several_ ? std::nullopt : worker_; }

 private:
  std::optional<WorkerId> worker_;
  bool several_ = false;
};

// Where each function runs, with all that it calls. A call whose arms all lie on its own worker is
// local: it runs inside a stage, in the trampoline. Any other has a switch.
class Locality {
 public:
  Locality(const Plan& plan, const CallGraph& call_graph);

  Spread of_arms(const Node& call) const;
  bool has_switch(FunctionId function, size_t node) const;

 private:
  const Plan& plan_;
  std::vector<Spread> spreads_;
};

}  // namespace troupe::core
