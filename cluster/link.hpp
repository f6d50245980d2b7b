#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "actors/executor.hpp"
#include "cluster/endpoint.hpp"

namespace troupe::core {

// Joins one deployment's actors to the bus, and counts what they send.
class Link final : public Peers {
 public:
  Link(Endpoint& endpoint, message::Topic deployment, PeerId launcher,
       std::shared_ptr<Recorder> recorder)
      : endpoint_(endpoint),
        deployment_(deployment),
        launcher_(launcher),
        recorder_(std::move(recorder)) {}

  // Reaches every other worker that has actors. It blocks, and comes before any other use.
  void connect(const message::Deploy& deploy, const Wiring& wiring);

  PeerId launcher() const { return launcher_; }
  // Only if it is one of this deployment's workers.
  std::optional<std::string> address_of(PeerId peer) const;

  void tell_launcher(message::Body body) { tell(launcher_, std::move(body)); }
  void add_counts(WorkerReport& report) const;

  void send(WorkerId to, std::vector<Packet> packets) override;
  void fail(RequestId request, const Error& error) override;
  void emit(RequestId request, int64_t index, Value value) override;
  Recorder& recorder() override { return *recorder_; }

 private:
  void tell(PeerId to, message::Body body);

  Endpoint& endpoint_;
  const message::Topic deployment_;
  const PeerId launcher_;
  const std::shared_ptr<Recorder> recorder_;
  std::vector<PeerId> workers_;
  mutable std::mutex mutex_;  // for the next, since a peer may be lost while others are reached
  std::map<PeerId, std::string> addresses_;
  std::atomic<int64_t> messages_sent_{0};
  std::atomic<int64_t> tensor_bytes_sent_{0};
};

}  // namespace troupe::core
