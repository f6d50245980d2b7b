#include "transport/parts.hpp"

#include <cstring>
#include <utility>

namespace troupe::core {

void append_whole(Parts& parts, Frame frame) {
  // Below this, a copy costs less than keeping the owner alive.
  constexpr size_t kLargestCopiedFrame = 2048;
  using Owner = std::shared_ptr<const void>;
  if (frame.bytes.empty())
    parts.emplace_back();
  else if (frame.bytes.size() <= kLargestCopiedFrame || !frame.owner)
    parts.emplace_back(frame.bytes.data(), frame.bytes.size());
  else
    parts.emplace_back(
        const_cast<std::byte*>(frame.bytes.data()), frame.bytes.size(),
        [](void*, void* owner) { delete static_cast<Owner*>(owner); },
        new Owner(std::move(frame.owner)));
}

void append_in_pieces(Parts& parts, const Frame& frame) {
  std::span<const std::byte> rest = frame.bytes;
  for (; rest.size() >= kPieceBytes; rest = rest.subspan(kPieceBytes))
    append_whole(parts, {rest.first(kPieceBytes), frame.owner});
  append_whole(parts, {rest, frame.owner});
}

Parts join_pieces(Parts pieces) {
  Parts parts;
  parts.reserve(pieces.size());
  size_t first = 0;
  for (size_t last = 0; last < pieces.size(); ++last) {
    if (pieces[last].size() == kPieceBytes) continue;
    if (first == last) {
      parts.push_back(std::move(pieces[first++]));
      continue;
    }
    auto* end = parts.emplace_back((last - first) * kPieceBytes + pieces[last].size()).data<char>();
    for (; first <= last; ++first) {
      const zmq::message_t piece = std::move(pieces[first]);
      std::memcpy(end, piece.data(), piece.size());
      end += piece.size();
    }
  }
  return parts;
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
