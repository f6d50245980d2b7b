#include "transport/bus.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "base/random_id.hpp"
#include "base/sleep.hpp"
#include "transport/address.hpp"
#include "transport/carrier.hpp"
#include "transport/peer.hpp"
#include "transport/reactor.hpp"

namespace troupe::core {
namespace {

using namespace std::chrono_literals;
using Kind = Envelope::Kind;

constexpr auto kHandshakeTime = 2500ms;
constexpr auto kLingerTime = 1000ms;
constexpr auto kHeartbeat = 250ms;
constexpr int kBeatsUntilLost = 9;
constexpr PeerId kNoPeer = 0;
constexpr int kMostSockets = 8192;  // A link takes four.

// Two buses that connect to each other at once get two links. Each sends on the one that it had
// first, and reads both.
struct Link {
  PeerRoute data;
  PeerRoute pulses;
  std::shared_ptr<Peer> peer;  // null during the handshake
  int number = -1;             // of an accepted link's data connection
  bool closed = false;
  Incarnation meant = kAnyIncarnation;
  // What the handshake came to: a peer, or else the reason why not.
  std::promise<std::pair<PeerId, std::string>> outcome;
};

// Waits in slices, so that a pause of this process uses up only one of them.
template <class Future>
void wait_while_running(const Future& future, std::chrono::nanoseconds time) {
  for (; time > 0s; time -= kHeartbeat)
    if (future.wait_for(std::min<std::chrono::nanoseconds>(time, kHeartbeat)) ==
        std::future_status::ready)
      return;
}

}  // namespace

class Bus::State {
 public:
  State(Handlers handlers, const Security& security)
      : handlers_(std::move(handlers)), security_(security) {}

  void listen(const std::string& text) {
    const std::optional<PrivateNetwork>& network = security_.private_network;
    const auto deadline = std::chrono::steady_clock::now() + kHandshakeTime;
    const Address address =
        network ? network->address_of(text) : Address::resolve_to_listen(text, deadline);
    if (!network && !security_.key && !security_.insecure)
      throw ClusterError(
          "cannot listen on {}: a worker needs --key FILE, which `troupe keygen FILE` makes, or "
          "--insecure to admit anyone, on loopback every user of this machine",
          text);
    const Carrier::Listening readers = {std::bind_front(&State::on_accepted, this),
                                        std::bind_front(&State::on_accepted_closed, this)};
    try {
      listener_ = security_.key
                      ? listen_with_key(context_, reactor_, address, *security_.key, readers)
                      : listen_plainly(context_, reactor_, address, network, readers);
    } catch (const zmq::error_t& error) {
      throw ClusterError("cannot listen on {}: {}", text, error.what());
    }
    listener_->socket().set_linger(kLingerTime);
    address_ = network ? text : listener_->socket().bound_address();
  }

  void start() {
    reactor_.start();
    pacemaker_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
  }

  void stop() {
    pacemaker_ = {};
    reactor_.stop();
  }

  const std::string& address() const { return address_; }

  PeerId connect(const std::string& text, Incarnation meant) {
    const auto deadline = std::chrono::steady_clock::now() + kHandshakeTime;
    std::unique_lock lock(mutex_);
    if (const PeerId known = linked_peer(text, meant); known != kNoPeer) return known;
    lock.unlock();
    const std::optional<PrivateNetwork>& network = security_.private_network;
    const Address address = network ? network->address_of(text) : Address::resolve(text, deadline);

    const LinkId id = random_id();
    lock.lock();
    const uint64_t earlier_shortages = shortages_;
    const auto failure = [&](const std::string& reason) {
      return ClusterError("cannot connect to {}: {}", text,
                          shortages_ == earlier_shortages
                              ? reason
                              : "too many files are open: " + descriptor_limit_remark());
    };
    // ZeroMQ would abort if it could not start its threads.
    if (is_short_of_descriptors()) {
      ++shortages_;
      throw failure({});
    }
    Link link;
    try {
      link = dial(id, address);
    } catch (const zmq::error_t& error) {
      if (error.num() == EMFILE) ++shortages_;
      throw failure(error.what());
    }
    link.meant = meant;
    auto outcome = link.outcome.get_future();
    links_.emplace(id, std::move(link));
    lock.unlock();
    wait_while_running(outcome, deadline - std::chrono::steady_clock::now());
    lock.lock();
    end_handshake(id, kNoPeer, "nobody answers there");
    const auto [peer, reason] = outcome.get();
    if (peer == kNoPeer) throw failure(reason);
    if (peers_.contains(peer)) addresses_[text] = peer;
    return peer;
  }

  std::vector<std::string> look_up(const std::string& text) const {
    if (security_.private_network) return {text};
    std::vector<std::string> found;
    for (const Address& address :
         Address::resolve_all(text, std::chrono::steady_clock::now() + kHandshakeTime))
      found.push_back(address.text());
    return found;
  }

  std::shared_ptr<Peer> find(PeerId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = peers_.find(id);
    return found == peers_.end() ? nullptr : found->second;
  }

 private:
  // Making links. All of these expect the mutex to be held.

  PeerId linked_peer(const std::string& address, Incarnation meant) const {
    if (meant != kAnyIncarnation) {
      const std::shared_ptr<Peer> peer = peer_with(meant);
      return peer ? peer->id() : kNoPeer;
    }
    const auto known = addresses_.find(address);
    return known == addresses_.end() ? kNoPeer : known->second;
  }

  Link dial(LinkId id, const Address& address) {
    // The listener gets another id than this side uses, so that a bus can connect to itself.
    const LinkId name = random_id();
    const auto open = [&](Channel channel, const std::function<void(Carrier::End)>& on_closed) {
      const Carrier::Dialling readers = {std::bind_front(&State::receive, this, id), on_closed};
      const std::string connection = connection_name(channel, name);
      return security_.key
                 ? dial_with_key(context_, reactor_, address, *security_.key, connection, readers)
                 : dial_plainly(context_, reactor_, address, connection, readers);
    };
    Link link;
    link.data.carrier = open(Channel::kData, std::bind_front(&State::on_closed, this, id));
    link.pulses.carrier = open(Channel::kPulses, nullptr);
    link.data.carrier->send({}, {.kind = Kind::kHello, .incarnation = incarnation_});
    return link;
  }

  // Does nothing if the handshake has ended already. A link that got no peer is dropped.
  void end_handshake(LinkId id, PeerId peer, const std::string& reason) {
    const auto found = links_.find(id);
    if (found == links_.end() || found->second.peer) return;
    if (peer == kNoPeer && is_short_of_descriptors()) ++shortages_;
    found->second.outcome.set_value({peer, reason});
    links_.erase(found);
  }

  void take_welcome(LinkId id, Link& link, const Envelope& welcome) {
    if (welcome.version != kProtocolVersion)
      return end_handshake(id, kNoPeer,
                           fmt::format("it speaks protocol version {}, and this program version {}",
                                       welcome.version, kProtocolVersion));
    if (link.meant != kAnyIncarnation && link.meant != welcome.incarnation)
      return end_handshake(id, kNoPeer,
                           welcome.incarnation == incarnation_
                               ? "from there, that address leads back to the worker that dials"
                               : "another worker answers there than the one that is meant");
    if (const std::shared_ptr<Peer> known = peer_with(welcome.incarnation))
      return end_handshake(id, known->id(), {});
    link.data.carrier->socket().set_linger(kLingerTime);
    link.peer = add_peer(welcome, link);
    link.peer->send_signal(Kind::kOpen, neighbourhood_);
    link.outcome.set_value({link.peer->id(), {}});
  }

  std::shared_ptr<Peer> peer_with(uint64_t incarnation) const {
    for (const auto& [id, peer] : peers_)
      if (peer->incarnation() == incarnation) return peer;
    return nullptr;
  }

  std::shared_ptr<Peer> add_peer(const Envelope& greeting, const Link& link) {
    const PeerId id = ++last_peer_;
    const bool is_neighbour = neighbourhood_ != 0 && greeting.number == neighbourhood_;
    return peers_[id] = std::make_shared<Peer>(id, incarnation_, greeting.incarnation, link.data,
                                               link.pulses, is_neighbour);
  }

  // Receiving, on the reactor's thread. Whatever makes no sense is dropped.

  void on_accepted(std::string_view connection, int number, Parts parts) {
    const std::optional<Envelope> envelope = Envelope::parse(parts[0].to_string_view());
    if (envelope && envelope->kind == Kind::kHello) {
      listener_->send(
          connection,
          {.kind = Kind::kWelcome, .incarnation = incarnation_, .number = neighbourhood_});
      return;
    }
    const std::optional<LinkId> id = link_of_connection(connection);
    if (!id || !envelope || envelope->version != kProtocolVersion) return;
    if (envelope->kind == Kind::kOpen) return accept(*id, *envelope, number);
    receive(*id, std::move(parts));
  }

  void accept(LinkId id, const Envelope& open, int number) {
    // The end of an earlier connection with this number must not be taken for this one's.
    listener_->socket().read_closures();
    const std::scoped_lock lock(mutex_);
    if (links_.contains(id)) return;
    std::shared_ptr<Peer> peer = peer_with(open.incarnation);
    if (peer && peer->has_restarted(open)) {
      remove_peer(peer->id(), "it gave up the link and connected again");
      peer = nullptr;
    }
    Link& link = links_[id];
    link.data = {listener_, connection_name(Channel::kData, id)};
    link.pulses = {listener_, connection_name(Channel::kPulses, id)};
    link.number = number;
    link.peer = peer ? peer : add_peer(open, link);
    link.peer->note_session(open);
  }

  void receive(LinkId id, Parts parts) {
    const std::optional<Envelope> envelope = Envelope::parse(parts[0].to_string_view());
    std::unique_lock lock(mutex_);
    const auto link = links_.find(id);
    if (!envelope || link == links_.end()) return;
    const std::shared_ptr<Peer> peer = link->second.peer;
    if (!peer && envelope->kind == Kind::kWelcome) take_welcome(id, link->second, *envelope);
    lock.unlock();
    if (!peer || envelope->incarnation != peer->incarnation()) return;

    peer->note_session(*envelope);
    if (envelope->kind == Kind::kPulse) return peer->take_pulse();
    if (envelope->kind == Kind::kGoodbye) return lose(peer->id(), "it closed the link");
    try {
      peer->take(*envelope, to_frames(std::move(parts), 1), handlers_);
    } catch (const std::exception& error) {
      dismiss(peer->id(), error.what());
    }
  }

  // Losing peers.

  void on_accepted_closed(int number) {
    const std::scoped_lock lock(mutex_);
    for (auto& [id, link] : links_)
      if (link.number == number) close(link);
  }

  // A listener tells a stranger nothing, so the cause can only be inferred.
  std::string why_refused(Carrier::End cause) const {
    if (cause == Carrier::End::kNobodyListens) return "no worker listens there";
    if (cause == Carrier::End::kListenerHasNoTls)
      return fmt::format(
          "it refused this key: it has none, or it speaks a protocol version before 4, and this "
          "program version {}",
          kProtocolVersion);
    return security_.key ? "it refused this key, or is not a worker"
                         : "it refused a connection without a key (--key), or is not a worker";
  }

  void on_closed(LinkId id, Carrier::End cause) {
    const std::scoped_lock lock(mutex_);
    end_handshake(id, kNoPeer, why_refused(cause));
    const auto link = links_.find(id);
    if (link == links_.end()) return;
    link->second.data.carrier->socket().set_linger(0ms);
    close(link->second);
  }

  void close(Link& link) {
    if (std::exchange(link.closed, true)) return;
    link.peer->distrust_pulses();
    // Its last messages may still be on their way over its other link.
    for (const auto& [id, other] : links_)
      if (other.peer == link.peer && !other.closed) return;
    reactor_.post([this, id = link.peer->id()] { lose_when_read(id); });
  }

  // A peer's last messages come before the news of its end.
  void lose_when_read(PeerId id) {
    std::vector<std::shared_ptr<Carrier>> carriers;
    std::unique_lock lock(mutex_);
    for (const auto& [link_id, link] : links_)
      if (link.peer && link.peer->id() == id) carriers.push_back(link.data.carrier);
    lock.unlock();
    if (std::ranges::all_of(carriers, [](const auto& carrier) { return carrier->socket().read(); }))
      return lose(id, "its connection closed");
    reactor_.post([this, id] { lose_when_read(id); });
  }

  void dismiss(PeerId id, const std::string& reason) {
    if (const std::shared_ptr<Peer> peer = find(id)) peer->send_signal(Kind::kGoodbye);
    lose(id, reason);
  }

  void lose(PeerId id, const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    remove_peer(id, reason);
  }

  void remove_peer(PeerId id, const std::string& reason) {
    const auto removed = peers_.extract(id);
    if (!removed) return;
    std::erase_if(links_, [&](const auto& link) { return link.second.peer == removed.mapped(); });
    std::erase_if(addresses_, [&](const auto& address) { return address.second == id; });
    reactor_.post([this, id, reason] { handlers_.on_lost(id, reason); });
  }

  // Heartbeats.

  std::vector<std::shared_ptr<Peer>> all_peers() {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<Peer>> peers;
    peers.reserve(peers_.size());
    for (const auto& [id, peer] : peers_) peers.push_back(peer);
    return peers;
  }

  // Pulses leave from a thread of their own. Silence is counted where they arrive, at most one beat
  // at a time, so a slow handler or a pause of this process is never blamed on a peer.
  void beat(const std::stop_token& stop) {
    while (sleep_unless_stopped(stop, kHeartbeat)) {
      for (const std::shared_ptr<Peer>& peer : all_peers()) peer->send_pulse();
      if (!count_is_posted_.exchange(true)) reactor_.post([this] { count_silence(); });
    }
  }

  void count_silence() {
    count_is_posted_ = false;
    if (listener_) listener_->count_beat();
    for (const std::shared_ptr<Peer>& peer : all_peers())
      if (peer->count_silence() >= kBeatsUntilLost) dismiss(peer->id(), kSilence);
  }

  const Handlers handlers_;
  const Security security_;
  const uint64_t incarnation_ = random_id();
  const uint64_t neighbourhood_ = security_.shares_memory ? own_neighbourhood() : 0;
  zmq::context_t context_{1, kMostSockets};
  Reactor reactor_;
  std::shared_ptr<Carrier> listener_;
  std::string address_;

  std::mutex mutex_;
  PeerId last_peer_ = kNoPeer;
  std::map<PeerId, std::shared_ptr<Peer>> peers_;
  std::map<LinkId, Link> links_;
  std::map<std::string, PeerId> addresses_;
  // Handshakes that failed for want of descriptors. ZeroMQ reports that as it does a refusal, and
  // each such failure frees some, so those that were under way then are blamed on it too.
  uint64_t shortages_ = 0;

  std::atomic<bool> count_is_posted_ = false;
  std::jthread pacemaker_;
};

void Bus::make_room_for_peers(size_t count) {
  // A link takes six where it is dialled and two where it is accepted, and both sides may dial.
  constexpr size_t kDescriptorsForPeer = 8;
  constexpr size_t kOtherDescriptors = 32;
  const size_t needed = count * kDescriptorsForPeer + kOtherDescriptors;
  if (std::cmp_greater(needed, raise_descriptor_limit()))
    throw LimitError("{} workers take {} open files, but {}", count, needed,
                     descriptor_limit_remark());
}

Bus::Bus(Handlers handlers, std::optional<std::string> listen, const Security& security)
    : state_(std::make_unique<State>(std::move(handlers), security)) {
  raise_descriptor_limit();
  if (listen) state_->listen(*listen);
  state_->start();
}

Bus::~Bus() {
  state_->stop();
}

std::string Bus::address() const {
  return state_->address();
}

std::vector<std::string> Bus::look_up(const std::string& name) const {
  return state_->look_up(name);
}

PeerId Bus::connect(const std::string& address, Incarnation meant) {
  return state_->connect(address, meant);
}

Incarnation Bus::incarnation_of(PeerId peer) const {
  const std::shared_ptr<Peer> found = state_->find(peer);
  return found ? found->incarnation() : kAnyIncarnation;
}

void Bus::send(PeerId peer, Frames frames) {
  for (const Frame& frame : frames)
    if (frame.bytes.size() > kLargestFrame)
      throw LimitError("a frame of {} bytes is over the limit of {}", frame.bytes.size(),
                       kLargestFrame);
  if (const std::shared_ptr<Peer> found = state_->find(peer)) found->send(std::move(frames));
}

void Bus::trim(PeerId peer) {
  if (const std::shared_ptr<Peer> found = state_->find(peer)) found->trim();
}

}  // namespace troupe::core
