#include "launcher/replica_set.hpp"

#include <algorithm>

#include "cluster/questions.hpp"

namespace troupe::core {

ReplicaSet::ReplicaSet(WorkerPool& pool, const AvailableWorkers& available, const Layout& layout)
    : addresses_(available.profile.addresses), replicas_(layout.replicas.size()) {
  const auto deploy = [&](size_t index) {
    const Layout::Replica& planned = layout.replicas[index];
    std::vector<std::string> members;
    members.reserve(planned.members.size());
    for (const int32_t member : planned.members) members.push_back(addresses_[member]);
    const auto requests = std::make_shared<Requests>(wire(*planned.plan), pool.recorder());
    replicas_[index] = {planned.plan, planned.seconds_per_request, requests,
                        pool.deploy(planned.plan, requests->wiring(), members, requests)};
  };
  const TraceSpan span(pool.recorder().if_on(), {TraceEvent::Kind::kSetUp, "deploy"});
  if (replicas_.size() == 1)
    deploy(0);
  else
    in_parallel(replicas_.size(), deploy);
}

std::vector<Value> ReplicaSet::run(const std::vector<Value>& inputs, RequestState& state) {
  struct Share {
    std::mutex& mutex;
    Replica& replica;
    ~Share() {
      const std::scoped_lock lock(mutex);
      --replica.load;
    }
  };
  std::unique_lock lock(mutex_);
  Replica& replica = *std::ranges::min_element(replicas_, {}, [](const Replica& each) {
    return std::pair((each.load + 1) * each.seconds_per_request, each.load);
  });
  ++replica.load;
  lock.unlock();
  const Share share{mutex_, replica};
  return replica.requests->run(*replica.deployment, inputs, state);
}

std::optional<Error> ReplicaSet::broken() const {
  for (const Replica& replica : replicas_)
    if (std::optional<Error> error = replica.requests->broken()) return error;
  return std::nullopt;
}

}  // namespace troupe::core
