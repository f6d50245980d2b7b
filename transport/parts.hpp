#pragma once

#include <cstddef>
#include <vector>

#include <zmq.hpp>

#include "transport/bus.hpp"

// Frames as the parts of a ZeroMQ message.
namespace troupe::core {

using Parts = std::vector<zmq::message_t>;

// ZeroMQ has one limit on the size of a part, which holds during the handshake too. To keep it
// small for strangers, sockets with a key cut each frame into pieces of this size and a shorter,
// perhaps empty, last one.
inline constexpr size_t kPieceBytes = size_t{64} << 10;

void append_whole(Parts& parts, Frame frame);
void append_in_pieces(Parts& parts, const Frame& frame);
Parts join_pieces(Parts pieces);

// Of the parts from `first` on.
Frames to_frames(Parts parts, size_t first);

}  // namespace troupe::core
