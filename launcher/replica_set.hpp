#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "launcher/requests.hpp"

namespace troupe::core {

// A layout at work: one deployment for each of its replicas.
class ReplicaSet {
 public:
  ReplicaSet(WorkerPool& pool, const AvailableWorkers& available, const Layout& layout);

  // On the replica that would finish it first.
  std::vector<Value> run(const std::vector<Value>& inputs, RequestState& state);

  // Why it must be replaced, if it must.
  std::optional<Error> broken() const;
  const std::vector<std::string>& addresses() const { return addresses_; }
  const Program& program() const { return replicas_.front().plan->program; }

 private:
  struct Replica {
    std::shared_ptr<const Plan> plan;
    double seconds_per_request;
    std::shared_ptr<Requests> requests;
    std::unique_ptr<Deployment> deployment;
    int64_t load = 0;
  };

  std::vector<std::string> addresses_;
  std::mutex mutex_;  // for the loads
  std::vector<Replica> replicas_;
};

}  // namespace troupe::core
