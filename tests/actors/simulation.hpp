#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "actors/actor.hpp"

namespace troupe::core {

struct Scatter {
  int32_t workers = 3;
  std::string placement = "random:1";
  bool rewrites = true;
  uint64_t delivery_seed = 1;
};

// Every worker's actors on one thread, with no CAF and no bus. At each step it picks any message or
// task at random, so no order of arrival is safe from it.
class Simulation {
 public:
  Simulation(const Program& imported, const Scatter& scatter);
  ~Simulation();

  RequestId submit(const std::vector<Value>& inputs);
  // Until nothing is left to do. A request that fails is purged, as the launcher would have it.
  void settle(int64_t most_steps = INT64_MAX);
  void cancel(RequestId request);

  // In the notation of literals.hpp, or the error's message.
  std::string outcome(RequestId request) const;
  const std::vector<Value>& outputs(RequestId request) const {
    return requests_.at(request).outputs;
  }
  std::string run(const std::vector<Value>& inputs);

  const Wiring& wiring() const;
  size_t pending() const;

  // Counted over all requests.
  int64_t kernels_run = 0;
  int64_t packets_to_launcher = 0;
  size_t bytes_between_workers = 0;
  size_t most_in_flight = 0;  // messages, tasks and waiting activations together
  std::function<void(const Packet&)> on_send;

 private:
  class WorkerOutbox;
  struct Request {
    std::vector<Value> outputs;
    size_t missing;
    std::optional<std::string> failure;
  };

  void post(WorkerId from, Packet packet);
  void deliver(Packet packet);

  std::mt19937_64 random_;
  std::vector<std::shared_ptr<WorkerOutbox>> workers_;
  std::vector<std::unique_ptr<Actor>> actors_;
  std::vector<std::function<void()>> events_;
  std::map<RequestId, Request> requests_;
  LiveRequests live_;
};

}  // namespace troupe::core
