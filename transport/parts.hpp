#pragma once

#include <cstddef>
#include <vector>

#include <zmq.hpp>

#include "transport/bus.hpp"

// Frames as the parts of a ZeroMQ message.
namespace troupe::core {

using Parts = std::vector<zmq::message_t>;

zmq::message_t part_of(Frame frame);

// Of the parts from `first` on.
Frames to_frames(Parts parts, size_t first);

}  // namespace troupe::core
