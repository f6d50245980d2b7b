#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <variant>

#include "launcher/request_state.hpp"
#include "launcher/worker_pool.hpp"

namespace troupe::core {

// A request's outputs, or why it has none.
using Outcome = std::variant<std::vector<Value>, Error>;
using OnEnd = std::function<void(Outcome)>;

// The requests in flight on one deployment. To the actors, it is the entry's caller.
class Requests final : public Listener {
 public:
  // Further callers wait: nothing inside the graph can.
  static constexpr size_t kMostInFlight = 256;

  Requests(Wiring wiring, Recorder& recorder) : wiring_(std::move(wiring)), recorder_(recorder) {}

  const Wiring& wiring() const { return wiring_; }

  // Safe from many threads. A request that fails or is given up is purged from every worker.
  std::vector<Value> run(Deployment& deployment, const std::vector<Value>& inputs,
                         RequestState& state);

  // Calls `on_end` from any thread. It is for a deployment that keeps state, where nothing is run
  // again, and any failure breaks the deployment. Calls may not overlap. A worker in this process
  // computes on the calling thread, until `stop` breaks the deployment; for others it returns at
  // once.
  void submit(Deployment& deployment, const std::vector<Value>& inputs, const std::stop_token& stop,
              OnEnd on_end);

  std::optional<Error> broken();

  void on_packets(std::vector<Packet> packets) override;
  void on_failure(RequestId request, const Error& error) override;
  void on_emit(WorkerId from, RequestId request, int64_t index, Value value) override;
  void on_broken(const Error& error) override;

 private:
  struct Request {
    std::vector<Value> outputs;
    size_t missing;  // outputs, and the news that it is done
    std::optional<Error> failure;
    std::multimap<int64_t, std::pair<WorkerId, Value>> emitted;

    std::condition_variable changed;
    OnEnd on_end;  // unless a caller waits for it
    Nanoseconds start = 0;
  };

  void start(Deployment& deployment, RequestId id, const std::vector<Value>& inputs,
             Help help) const;
  void await(Deployment& deployment, RequestId id, Request& request, RequestState& state);
  LiveRequests end(RequestId id);
  size_t output_count() const { return wiring_.sites[kLauncherSite].results.size(); }
  void fail_all(const Error& error, std::unique_lock<std::mutex> lock);
  void report_ends(std::unique_lock<std::mutex> lock);

  const Wiring wiring_;
  Recorder& recorder_;
  std::mutex mutex_;
  std::condition_variable_any room_;
  std::map<RequestId, Request*> live_;
  std::map<RequestId, std::unique_ptr<Request>> submitted_;
  RequestId highest_ = 0;
  std::optional<Error> broken_;
};

}  // namespace troupe::core
