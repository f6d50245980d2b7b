#pragma once

#include "base/trace/recorder.hpp"
#include "cluster/endpoint.hpp"

// The two ends of a trace's arrow. While the recorder is off, messages go as they are.
namespace troupe::core {

// As Endpoint::send().
size_t send_traced(Endpoint& endpoint, Recorder& recorder, PeerId to, message::Message message);

// To be held while the message is handled.
TraceSpan trace_receipt(Recorder& recorder, const message::Message& message);

}  // namespace troupe::core
