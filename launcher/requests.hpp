#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>

#include "launcher/crew.hpp"

namespace troupe::core {

struct RequestOptions {
  std::optional<std::chrono::duration<double>> timeout;
  std::stop_token stop;
  // Gets emitted values in order, on the caller's thread. The program waits while it is slow.
  std::function<void(Value)> on_emit;
};

// The requests in flight on one deployment. To the actors, it is the entry's caller.
class Requests final : public Listener {
 public:
  // Further callers wait: nothing inside the graph can.
  static constexpr size_t kMostInFlight = 256;

  explicit Requests(Wiring wiring) : wiring_(std::move(wiring)) {}

  const Wiring& wiring() const { return wiring_; }

  // Safe from many threads. A request that fails or is given up is purged from every worker.
  std::vector<Value> run(Deployment& deployment, std::vector<Value> inputs,
                         const RequestOptions& options);

  void on_tokens(std::vector<Token> tokens) override;
  void on_failure(RequestId request, const Error& error) override;
  void on_emit(WorkerId from, RequestId request, int64_t index, Value value) override;
  void on_broken(const Error& error) override;

 private:
  struct Request {
    std::vector<Value> outputs;
    size_t missing;  // outputs, and the news that it is done
    std::optional<Error> failure;
    std::multimap<int64_t, std::pair<WorkerId, Value>> emitted;
    int64_t next_emitted = 0;
    std::condition_variable changed;

    bool has_emitted() const { return !emitted.empty() && emitted.begin()->first <= next_emitted; }
  };
  class Patience;

  void start(Deployment& deployment, RequestId id, std::vector<Value> inputs, bool alone) const;
  void await(Deployment& deployment, RequestId id, Request& request, const Patience& patience,
             const RequestOptions& options);
  LiveRequests end(RequestId id);

  const Wiring wiring_;
  std::mutex mutex_;
  std::condition_variable_any room_;
  std::map<RequestId, Request*> live_;
  RequestId highest_ = 0;
  std::optional<Error> broken_;
};

}  // namespace troupe::core
