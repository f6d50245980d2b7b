#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "transport/bus.hpp"
#include "transport/carrier.hpp"
#include "transport/envelope.hpp"
#include "transport/shortcut.hpp"

namespace troupe::core {

// One connection, as its sender sees it.
struct PeerRoute {
  std::shared_ptr<Carrier> carrier;
  std::string connection;  // empty on the side that connected
};

// What one bus knows of another: the way there, and the count of what went each way.
class Peer {
 public:
  Peer(PeerId id, uint64_t own_incarnation, uint64_t incarnation, PeerRoute data, PeerRoute pulses,
       bool is_neighbour);

  PeerId id() const { return stamp_.session; }
  uint64_t incarnation() const { return incarnation_; }

  // Any thread may call these.
  void send(Frames frames);
  void send_signal(Envelope::Kind kind, uint64_t number = 0);
  void send_pulse();
  void trim();
  // From now on only data shows that the peer lives, so it is lost soon after its last.
  void distrust_pulses() { trusts_pulses_ = false; }

  // The rest is for the receiving thread.

  // Any message of the data connection. Throws a ClusterError for a gap in the sequence, and
  // whatever the handler throws.
  void take(const Envelope& envelope, Frames frames, const Bus::Handlers& handlers);
  void take_pulse();
  // Whether the envelope shows that the peer has lost this bus since, and starts afresh.
  bool has_restarted(const Envelope& envelope) const;
  void note_session(const Envelope& envelope) { remote_session_ = envelope.session; }
  // Called once a heartbeat; says for how many the peer has been silent.
  int count_silence() { return ++silent_beats_; }

 private:
  Envelope envelope_of(Envelope::Kind kind, uint64_t number) const;
  void deliver(const Envelope& envelope, Frames frames, const Bus::Handlers& handlers);

  const Envelope stamp_;
  const uint64_t incarnation_;
  const PeerRoute data_;
  const PeerRoute pulses_;
  Shortcut shortcut_;

  std::mutex sending_;  // held while a message is copied or encrypted
  uint64_t messages_sent_ = 0;

  uint64_t messages_received_ = 0;
  uint64_t remote_session_ = 0;
  int silent_beats_ = 0;
  std::atomic<bool> trusts_pulses_ = true;
};

}  // namespace troupe::core
