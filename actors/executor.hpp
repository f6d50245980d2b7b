#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "actors/actor.hpp"
#include "actors/actor_system.hpp"
#include "base/trace/recorder.hpp"

namespace troupe::core {

// The launcher and the other workers, as one worker sees them. Safe from any thread.
class Peers {
 public:
  virtual ~Peers() = default;

  // May throw, which fails the packets' requests.
  virtual void send(WorkerId to, std::vector<Packet> packets) = 0;
  virtual void fail(RequestId request, const Error& error) = 0;
  // The launcher answers with Executor::taken().
  virtual void emit(RequestId request, int64_t index, Value value) = 0;
  // What this worker records for the launcher.
  virtual Recorder& recorder() = 0;
};

// Runs one worker's part of one plan: a CAF actor for each of its units.
class Executor final : public Outbox {
 public:
  struct Counts {
    int64_t kernels_run;
    int64_t inference_calls;
    int64_t pending_activations;
    int64_t weight_bytes;
  };

  // `name` is the worker's, for errors. The executor stays at work until stop().
  static std::shared_ptr<Executor> start(ActorSystem& actor_system,
                                         std::unique_ptr<const WorkerProgram> worker_program,
                                         std::shared_ptr<Peers> peers, std::string name);
  Executor(ActorSystem& actor_system, std::unique_ptr<const WorkerProgram> worker_program,
           std::shared_ptr<Peers> peers, std::string name);

  // Handles the packets on this thread, as far as the allowance goes.
  void deliver(std::vector<Packet> packets, double allowance = ActorSystem::kSmallAllowance);
  void taken(RequestId request, int64_t index);
  // Drops all that belongs to requests that are over, now and as it arrives.
  void purge(LiveRequests requests);
  void stop() { purge(LiveRequests::none()); }

  Counts counts() const;
  void fail(RequestId request, const Error& error) override;

 private:
  void send(Packet packet) override;
  void run_soon(Work work) override { actor_system_.run_soon(std::move(work)); }
  void run_in_pool(Work work) override { actor_system_.run_in_pool(std::move(work)); }
  int threads() const override { return threads_; }
  void emit(RequestId request, int64_t index, Value value, std::function<void()> taken) override;
  bool is_over(RequestId request) const override;
  void count(const Tally& tally) override;
  Recorder* recorder() override { return peers_->recorder().if_on(); }

  void spawn(UnitId id);
  void handle(Actor& actor, Packet packet);
  void flush(WorkerId to, std::vector<Packet> packets);

  ActorSystem& actor_system_;
  const int threads_;
  const std::unique_ptr<const WorkerProgram> worker_program_;
  const std::shared_ptr<Peers> peers_;
  const std::string name_;
  std::vector<std::unique_ptr<Actor>> actors_;  // by unit; null for other workers' units
  std::vector<std::unique_ptr<Mailbox>> mailboxes_;

  std::atomic<int64_t> kernels_run_{0};
  std::atomic<int64_t> inference_calls_{0};
  std::atomic<int64_t> pending_{0};

  std::atomic<RequestId> highest_purged_{0};  // spares newer requests the lock
  mutable std::mutex mutex_;
  LiveRequests requests_;
  std::multimap<std::pair<RequestId, int64_t>, std::function<void()>> untaken_;
};

}  // namespace troupe::core
