#include "cluster/traced_messages.hpp"

namespace troupe::core {
namespace {

Recorder::Note note_of(TraceEvent::Kind kind, const message::Message& message) {
  Recorder::Note note{kind, message::kNames[message.body.index()], {}, {.flow = message.flow}};
  if (const auto* packets = std::get_if<message::Packets>(&message.body);
      packets != nullptr && !packets->packets.empty())
    note.figures.request = packets->packets.front().tag.request;
  return note;
}

}  // namespace

size_t send_traced(Endpoint& endpoint, Recorder& recorder, PeerId to, message::Message message) {
  if (recorder.if_on() == nullptr) return endpoint.send(to, message);
  message.flow = recorder.new_flow();
  TraceSpan span(&recorder, note_of(TraceEvent::Kind::kSend, message));
  return span.figures().bytes = endpoint.send(to, message);
}

TraceSpan trace_receipt(Recorder& recorder, const message::Message& message) {
  if (message.flow == 0) return {nullptr, {}};
  return {recorder.if_on(), note_of(TraceEvent::Kind::kReceive, message)};
}

}  // namespace troupe::core
