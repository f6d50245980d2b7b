#include "codec/recording_fields.hpp"

#include "base/error.hpp"

namespace troupe::core::schema {
namespace {

// Over thirty years. Sums of a few such times cannot overflow.
bool is_sane_time(Nanoseconds time) {
  return time >= 0 && time < Nanoseconds{1} << 60;
}

void write_event(TraceEvent::Builder out, const core::TraceEvent& event) {
  out.setKind(static_cast<uint8_t>(event.kind));
  out.setThread(event.thread);
  out.setName(event.name);
  out.setDetail(event.detail);
  out.setStart(event.start);
  out.setEnd(event.end);
  out.setRequest(event.figures.request);
  out.setIteration(event.figures.iteration);
  out.setUnit(event.figures.unit);
  out.setFlow(event.figures.flow);
  out.setBytes(event.figures.bytes);
}

core::TraceEvent read_event(TraceEvent::Reader in, size_t text_count) {
  const auto kind = static_cast<core::TraceEvent::Kind>(in.getKind());
  if (kind > core::TraceEvent::Kind::kFailure || in.getName() >= text_count ||
      in.getDetail() >= text_count || !is_sane_time(in.getStart()) || !is_sane_time(in.getEnd()) ||
      in.getEnd() < in.getStart())
    throw ClusterError("a recorded event is malformed");
  return {kind,
          in.getThread(),
          in.getName(),
          in.getDetail(),
          in.getStart(),
          in.getEnd(),
          {in.getRequest(), in.getIteration(), in.getUnit(), in.getFlow(), in.getBytes()}};
}

}  // namespace

void write_recording(Recording::Builder out, const core::Recording& recording) {
  out.setRecorder(recording.recorder);
  out.setTakenAt(recording.taken_at);
  write_texts(out.initTexts(recording.texts.size()), recording.texts);
  auto events = out.initEvents(recording.events.size());
  for (size_t i = 0; i < recording.events.size(); ++i) write_event(events[i], recording.events[i]);
  out.setLeftOut(recording.left_out);
  out.setUnfinished(recording.unfinished);
  out.setBusy(recording.totals.busy);
  auto operators = out.initOperators(recording.totals.operators.size());
  for (size_t i = 0; const auto& [name, total] : recording.totals.operators) {
    OperatorTime::Builder row = operators[i++];
    row.setName(data_of(name));
    row.setCalls(total.calls);
    row.setTime(total.time);
  }
}

core::Recording read_recording(Recording::Reader in) {
  if (!is_sane_time(in.getTakenAt()) || in.getEvents().size() > kMostTraceEvents)
    throw ClusterError("a recording is malformed");
  core::Recording recording{.recorder = in.getRecorder(),
                            .taken_at = in.getTakenAt(),
                            .texts = read_texts(in.getTexts()),
                            .left_out = in.getLeftOut(),
                            .unfinished = in.getUnfinished(),
                            .totals = {.busy = in.getBusy()}};
  recording.events.reserve(in.getEvents().size());
  for (const TraceEvent::Reader event : in.getEvents())
    recording.events.push_back(read_event(event, recording.texts.size()));
  for (const OperatorTime::Reader row : in.getOperators())
    recording.totals.operators[text_of(row.getName())] = {row.getCalls(), row.getTime()};
  return recording;
}

}  // namespace troupe::core::schema
