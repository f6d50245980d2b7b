#include "transport/shortcut.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace troupe::core {
namespace {

using Places =
    std::vector<SharedMemory::Place>;  // one for each frame; empty where it has not moved

bool is_large(const Frame& frame) {
  return frame.bytes.size() >= SharedMemory::kSmallestFrame;
}

template <class T>
void read_exactly(const Frames& frames, std::span<T> into) {
  if (into.empty() || frames.empty() || frames.back().bytes.size() != into.size_bytes())
    throw ClusterError("a message about shared memory has the wrong size");
  std::memcpy(into.data(), frames.back().bytes.data(), into.size_bytes());
}

}  // namespace

bool Shortcut::divert(Frames& frames, FunctionRef<void(Frame)> invite) {
  if (!is_neighbour_) return false;
  const Reply reply = reply_;
  if (outgoing_ && reply != Reply::kNone) outgoing_->close_invitation();
  if (std::ranges::none_of(frames, is_large)) return false;
  if (!std::exchange(has_invited_, true)) {
    outgoing_ = SharedMemory::create();
    if (outgoing_) invite({std::as_bytes(std::span(&outgoing_->invitation(), 1))});
  }
  if (!outgoing_ || reply != Reply::kAccepted) return false;

  const auto places = std::make_shared<Places>(frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!is_large(frames[i])) continue;
    const std::optional<SharedMemory::Place> place = outgoing_->put(frames[i].bytes);
    if (!place) continue;
    (*places)[i] = *place;
    frames[i] = {};
  }
  frames.push_back({std::as_bytes(std::span(*places)), places});
  return true;
}

bool Shortcut::take_invitation(const Frames& frames) {
  SharedMemory::Invitation invitation{};
  read_exactly(frames, std::span(&invitation, 1));
  incoming_ = is_neighbour_ ? SharedMemory::open(invitation) : nullptr;
  return incoming_ != nullptr;
}

void Shortcut::restore(Frames& frames) {
  if (!incoming_ || frames.empty()) throw ClusterError("no memory is shared");
  Places places(frames.size() - 1);
  read_exactly(frames, std::span(places));
  frames.pop_back();
  for (size_t i = 0; i < places.size(); ++i)
    if (places[i].size > 0) frames[i] = incoming_->take(places[i]);
}

}  // namespace troupe::core
