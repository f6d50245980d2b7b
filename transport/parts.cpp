#include "transport/parts.hpp"

#include <utility>

namespace troupe::core {

zmq::message_t part_of(Frame frame) {
  // Below this, a copy costs less than keeping the owner alive.
  constexpr size_t kLargestCopiedFrame = 2048;
  using Owner = std::shared_ptr<const void>;
  if (frame.bytes.empty()) return {};
  if (frame.bytes.size() <= kLargestCopiedFrame || !frame.owner)
    return {frame.bytes.data(), frame.bytes.size()};
  return {const_cast<std::byte*>(frame.bytes.data()), frame.bytes.size(),
          [](void*, void* owner) { delete static_cast<Owner*>(owner); },
          new Owner(std::move(frame.owner))};
}

Frames to_frames(Parts parts, size_t first) {
  const auto owner = std::make_shared<const Parts>(std::move(parts));
  Frames frames;
  frames.reserve(owner->size() - first);
  for (const zmq::message_t& part : std::span(*owner).subspan(first))
    frames.push_back({{part.data<std::byte>(), part.size()}, owner});
  return frames;
}

}  // namespace troupe::core
