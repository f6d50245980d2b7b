#include "cluster/hosting.hpp"
#include "launcher/worker_pool.hpp"

namespace troupe::core {
namespace {

// What the caller's thread may compute alone, in arithmetic operations, before handing over to the
// pool pays: soon if that has several threads, and otherwise only so that a timeout is noticed.
double helping_allowance(int threads) {
  return threads > 1 ? 3e6 : 1e8;
}

class PeersInProcess final : public Peers {
 public:
  PeersInProcess(std::shared_ptr<Listener> listener, Recorder& recorder)
      : listener_(std::move(listener)), recorder_(recorder) {}

  void send(WorkerId, std::vector<Token> tokens) override {
    listener_->on_tokens(std::move(tokens));
  }
  void fail(RequestId request, const Error& error) override {
    listener_->on_failure(request, error);
  }
  void emit(RequestId request, int64_t index, Value value) override {
    listener_->on_emit(0, request, index, std::move(value));
  }
  Recorder& recorder() override { return recorder_; }

 private:
  std::shared_ptr<Listener> listener_;
  Recorder& recorder_;
};

class DeploymentInProcess final : public Deployment {
 public:
  DeploymentInProcess(std::shared_ptr<Host> host, int threads)
      : host_(std::move(host)), allowance_(helping_allowance(threads)) {}
  ~DeploymentInProcess() override { host_->stop(); }

  void send(WorkerId, std::vector<Token> tokens, bool may_help) override {
    host_->deliver(std::move(tokens), may_help ? allowance_ : Scheduler::kSmallAllowance);
  }
  void taken(WorkerId, RequestId request, int64_t index) override { host_->taken(request, index); }
  void cancel(const LiveRequests& requests) override { host_->purge(requests); }

 private:
  std::shared_ptr<Host> host_;
  double allowance_;
};

class InProcessPool final : public WorkerPool {
 public:
  InProcessPool(int threads, WeightStore& store) : store_(store), scheduler_(threads) {}

  std::vector<std::string> addresses() const override { return {kInProcessAddress}; }
  int64_t messages_received() const override { return 0; }
  AvailableWorkers survey(bool) override { return {ClusterProfile::assumed(addresses())}; }
  bool recall() override { return false; }

  Recorder& recorder() override { return launchers_recorder_; }
  Recording take_recording(size_t, const RecordingTerms& terms) override {
    return workers_recorder_.take(terms);
  }

  std::vector<WorkerReport> reports() override {
    WorkerReport report;
    const std::scoped_lock lock(mutex_);
    for (const std::weak_ptr<Host>& host : hosts_) add_to_report(report, host.lock().get());
    return {report};
  }

  std::unique_ptr<Deployment> deploy(std::shared_ptr<const Plan> plan, const Wiring&,
                                     const std::vector<std::string>&,
                                     std::shared_ptr<Listener> listener) override {
    std::shared_ptr<Host> host =
        start_host(scheduler_, store_, std::move(plan), 0,
                   std::make_shared<PeersInProcess>(std::move(listener), workers_recorder_),
                   kInProcessAddress);
    const std::scoped_lock lock(mutex_);
    hosts_.push_back(host);
    return std::make_unique<DeploymentInProcess>(std::move(host), scheduler_.pool().size());
  }

 private:
  Recorder launchers_recorder_;
  Recorder workers_recorder_;
  WeightStore& store_;
  Scheduler scheduler_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Host>> hosts_;
};

}  // namespace

std::unique_ptr<WorkerPool> in_process_pool(int threads, WeightStore& store) {
  return std::make_unique<InProcessPool>(threads, store);
}

}  // namespace troupe::core
