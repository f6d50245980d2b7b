#include "transport/peer.hpp"

#include <utility>

#include "base/error.hpp"

namespace troupe::core {

Peer::Peer(PeerId id, uint64_t own_incarnation, uint64_t incarnation, PeerRoute data,
           PeerRoute pulses, bool is_neighbour)
    : stamp_{.incarnation = own_incarnation, .session = id},
      incarnation_(incarnation),
      data_(std::move(data)),
      pulses_(std::move(pulses)),
      shortcut_(is_neighbour) {}

Envelope Peer::envelope_of(Envelope::Kind kind, uint64_t number) const {
  Envelope envelope = stamp_;
  envelope.kind = kind;
  envelope.number = number;
  return envelope;
}

void Peer::send(Frames frames) {
  using enum Envelope::Kind;
  const std::scoped_lock lock(sending_);
  const bool is_diverted = shortcut_.divert(frames, [&](Frame invitation) {
    data_.carrier->send(data_.connection, envelope_of(kInvitation, 0), {std::move(invitation)});
  });
  const Envelope envelope = envelope_of(is_diverted ? kDiverted : kData, messages_sent_);
  if (!data_.carrier->send(data_.connection, envelope, std::move(frames))) distrust_pulses();
  ++messages_sent_;
}

void Peer::send_signal(Envelope::Kind kind, uint64_t number) {
  data_.carrier->send(data_.connection, envelope_of(kind, number));
}

void Peer::send_pulse() {
  pulses_.carrier->send(pulses_.connection, envelope_of(Envelope::Kind::kPulse, 0));
}

void Peer::trim() {
  const std::scoped_lock lock(sending_);
  shortcut_.trim();
}

void Peer::take(const Envelope& envelope, Frames frames, const Bus::Handlers& handlers) {
  using enum Envelope::Kind;
  if (envelope.kind == kInvitation) send_signal(kReply, shortcut_.take_invitation(frames) ? 1 : 0);
  if (envelope.kind == kReply) shortcut_.take_reply(envelope.number == 1);
  if (envelope.kind == kDiverted) shortcut_.restore(frames);
  if (envelope.kind == kDiverted || envelope.kind == kData)
    deliver(envelope, std::move(frames), handlers);
}

void Peer::deliver(const Envelope& envelope, Frames frames, const Bus::Handlers& handlers) {
  if (envelope.number != messages_received_)
    throw ClusterError("message {} came where {} was due", envelope.number, messages_received_);
  ++messages_received_;
  silent_beats_ = 0;
  handlers.on_message(id(), std::move(frames));
}

void Peer::take_pulse() {
  if (trusts_pulses_) silent_beats_ = 0;
}

bool Peer::has_restarted(const Envelope& envelope) const {
  return remote_session_ != 0 && remote_session_ != envelope.session;
}

}  // namespace troupe::core
