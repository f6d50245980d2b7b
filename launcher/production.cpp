#include "launcher/production.hpp"

#include <algorithm>

#include "cluster/questions.hpp"

namespace troupe::core {

Production::Production(Crew& crew, const Roster& roster, const Layout& layout)
    : roster_(roster.profile.addresses), replicas_(layout.replicas.size()) {
  const auto deploy = [&](size_t index) {
    const Layout::Replica& planned = layout.replicas[index];
    std::vector<std::string> members;
    members.reserve(planned.members.size());
    for (const int32_t member : planned.members) members.push_back(roster_[member]);
    const auto requests = std::make_shared<Requests>(wire(*planned.plan), crew.recorder());
    replicas_[index] = {planned.plan, planned.seconds_per_request, requests,
                        crew.deploy(planned.plan, requests->wiring(), members, requests)};
  };
  const TraceSpan span(crew.recorder().if_on(), {TraceEvent::Kind::kSetUp, "deploy"});
  if (replicas_.size() == 1)
    deploy(0);
  else
    in_parallel(replicas_.size(), deploy);
}

std::vector<Value> Production::run(const std::vector<Value>& inputs, Caller& caller) {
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
  return replica.requests->run(*replica.deployment, inputs, caller);
}

std::optional<Error> Production::broken() const {
  for (const Replica& replica : replicas_)
    if (std::optional<Error> error = replica.requests->broken()) return error;
  return std::nullopt;
}

}  // namespace troupe::core
