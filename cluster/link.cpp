#include "cluster/link.hpp"

#include "cluster/traced_messages.hpp"

namespace troupe::core {

void Link::connect(const message::Deploy& deploy, const Wiring& wiring) {
  const std::vector<std::string>& addresses = deploy.addresses;
  const WorkerId self = deploy.worker;
  workers_.resize(addresses.size());
  if (std::ranges::count(wiring.units, self, &Unit::worker) == 0) return;
  for (const Unit& unit : wiring.units) {
    if (unit.worker == self || workers_[unit.worker] != 0) continue;
    workers_[unit.worker] =
        endpoint_.connect(addresses[unit.worker], deploy.incarnations[unit.worker]);
    const std::scoped_lock lock(mutex_);
    addresses_[workers_[unit.worker]] = addresses[unit.worker];
  }
}

std::optional<std::string> Link::address_of(PeerId peer) const {
  const std::scoped_lock lock(mutex_);
  const auto found = addresses_.find(peer);
  return found == addresses_.end() ? std::nullopt : std::optional(found->second);
}

void Link::add_counts(WorkerReport& report) const {
  report.messages_sent += messages_sent_;
  report.tensor_bytes_sent += tensor_bytes_sent_;
}

void Link::send(WorkerId to, std::vector<Packet> packets) {
  tell(to == kLauncher ? launcher_ : workers_[to], message::Packets{std::move(packets)});
}

void Link::fail(RequestId request, const Error& error) {
  tell_launcher(message::Failure{request, error.kind(), error.what()});
}

void Link::emit(RequestId request, int64_t index, Value value) {
  tell_launcher(message::Emitted{request, index, std::move(value)});
}

void Link::tell(PeerId to, message::Body body) {
  ++messages_sent_;
  tensor_bytes_sent_ += send_traced(endpoint_, *recorder_, to, {deployment_, std::move(body)});
}

}  // namespace troupe::core
