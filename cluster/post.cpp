#include "cluster/post.hpp"

namespace troupe::core {

size_t post(Bus& bus, PeerId to, const message::Message& message) {
  message::Encoded encoded = message::encode(message);
  Frames frames;
  frames.reserve(encoded.pieces.size());
  for (message::Encoded::Piece& piece : encoded.pieces)
    frames.push_back({piece.bytes, std::move(piece.owner)});
  bus.send(to, std::move(frames));
  return encoded.tensor_bytes;
}

message::Message open_frames(const Frames& frames) {
  std::vector<std::span<const std::byte>> pieces;
  pieces.reserve(frames.size());
  for (const Frame& frame : frames) pieces.push_back(frame.bytes);
  return message::decode(pieces);
}

}  // namespace troupe::core
