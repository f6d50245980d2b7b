#include "launcher/membership.hpp"

#include <algorithm>

namespace troupe::core {

Membership::Membership(const OpenEndpoint& open, std::vector<std::string> addresses)
    : addresses_(std::move(addresses)),
      endpoint_(open(
          {[this](PeerId from, message::Message message) { on_message(from, std::move(message)); },
           [this](PeerId peer, const std::string& reason) { on_lost(peer, reason); }})) {
  Bus::make_room_for_peers(addresses_.size());
  std::vector<PeerId> peers(addresses_.size());
  in_parallel(peers.size(),
              [&](size_t i) { peers[i] = endpoint_->connect(addresses_[i], kAnyIncarnation); });
  const std::scoped_lock lock(mutex_);
  std::set<PeerId> seen;
  for (size_t i = 0; i < peers.size(); ++i) {
    if (!seen.insert(peers[i]).second) throw InputError("worker {} is listed twice", addresses_[i]);
    peers_[addresses_[i]] = peers[i];
  }
}

std::vector<Incarnation> Membership::incarnations_of(const std::vector<Member>& members) {
  std::vector<Incarnation> incarnations(members.size());
  std::ranges::transform(members, incarnations.begin(), &Member::incarnation);
  return incarnations;
}

Membership::Member Membership::member(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  const PeerId peer = peers_.at(address);
  Member member{address, peer, endpoint_->incarnation_of(peer)};
  if (losses_.contains(member.peer)) throw loss_of(member);
  return member;
}

std::vector<Membership::Member> Membership::present(std::vector<std::string>& absences) {
  std::vector<Member> members;
  for (const std::string& address : addresses_) {
    try {
      members.push_back(member(address));
    } catch (const Error& loss) {
      absences.emplace_back(loss.what());
    }
  }
  return members;
}

bool Membership::reconnect() {
  redial([this](PeerId peer) { return losses_.contains(peer); });
  const std::scoped_lock lock(mutex_);
  return std::exchange(has_one_back_, false);
}

void Membership::redial_departed() {
  redial([this](PeerId peer) { return departed_.contains(peer); });
}

// Two threads may dial one address at once.
void Membership::redial(FunctionRef<bool(PeerId)> is_chosen) {
  std::vector<std::string> addresses;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [address, peer] : peers_)
      if (is_chosen(peer)) addresses.push_back(address);
  }
  in_parallel(addresses.size(), [&](size_t i) {
    std::optional<PeerId> peer;
    try {
      peer = endpoint_->connect(addresses[i], kAnyIncarnation);
    } catch (const Error&) {
      peer.reset();  // It is still away, for the reason that is on record.
    }
    const std::scoped_lock lock(mutex_);
    PeerId& known = peers_.at(addresses[i]);
    if (!losses_.contains(known)) return;
    departed_.erase(known);
    // The address may lead to a worker that is a member under another by now.
    if (!peer || std::ranges::any_of(peers_, [&](const auto& each) { return each.second == peer; }))
      return;
    losses_.erase(std::exchange(known, *peer));
    has_one_back_ = true;
  });
}

void Membership::subscribe(message::Topic topic, std::vector<Member> members,
                           std::shared_ptr<Listener> listener) {
  const std::scoped_lock lock(mutex_);
  Subscription& subscription = subscriptions_[topic] = {std::move(members), std::move(listener)};
  for (const Member& member : subscription.members)
    if (losses_.contains(member.peer)) subscription.break_off(loss_of(member));
}

void Membership::unsubscribe(message::Topic topic) {
  const std::scoped_lock lock(mutex_);
  subscriptions_.erase(topic);
}

void Membership::expect_unbroken(message::Topic topic) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<Error>& broken = subscriptions_.at(topic).broken) throw Error(*broken);
}

void Membership::Subscription::break_off(const Error& error) {
  if (broken) return;
  broken = error;
  listener->on_broken(error);
}

void Membership::on_message(PeerId from, message::Message message) {
  // Watching a run must not change its counts.
  if (!std::holds_alternative<Recording>(message.body)) ++messages_received_;
  const TraceSpan receipt = trace_receipt(recorder_, message);
  if (questions_.take_answer(from, message)) return;
  const std::scoped_lock lock(mutex_);
  const auto found = subscriptions_.find(message.topic);
  if (found == subscriptions_.end()) return;
  Subscription& subscription = found->second;
  const auto sender = std::ranges::find(subscription.members, from, &Member::peer);
  if (sender == subscription.members.end()) return;

  Listener& listener = *subscription.listener;
  if (auto* packets = std::get_if<message::Packets>(&message.body)) {
    if (!packets->refusal) return listener.on_packets(std::move(packets->packets));
    for (const Packet& packet : packets->packets)
      listener.on_failure(packet.tag.request, LimitError("{}, in the launcher", *packets->refusal));
  } else if (const auto* failure = std::get_if<message::Failure>(&message.body)) {
    if (failure->request != message::Failure::kWholeDeployment)
      return listener.on_failure(failure->request, Error(failure->kind, failure->text));
    subscription.break_off(
        Error(failure->kind, fmt::format("worker {}: {}", sender->address, failure->text)));
  } else if (auto* emitted = std::get_if<message::Emitted>(&message.body)) {
    listener.on_emit(sender - subscription.members.begin(), emitted->request, emitted->index,
                     std::move(emitted->value));
  }
}

void Membership::on_lost(PeerId peer, const std::string& reason) {
  {
    const std::scoped_lock lock(mutex_);
    losses_[peer] = reason;
    if (reason != Bus::kSilence) departed_.insert(peer);
    for (auto& [topic, subscription] : subscriptions_)
      for (const Member& member : subscription.members)
        if (member.peer == peer) subscription.break_off(loss_of(member));
  }
  // Only now, so that whoever wakes up finds the worker gone.
  questions_.on_lost(peer, reason);
}

Error Membership::loss_of(const Member& member) const {
  return ClusterError("lost worker {}: {}", member.address, losses_.at(member.peer));
}

}  // namespace troupe::core
