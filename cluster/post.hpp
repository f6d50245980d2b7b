#pragma once

#include "codec/message.hpp"
#include "transport/bus.hpp"

// Messages on the bus.
namespace troupe::core {

// Returns the bytes of the tensors in it.
size_t post(Bus& bus, PeerId to, const message::Message& message);

message::Message open_frames(const Frames& frames);

}  // namespace troupe::core
