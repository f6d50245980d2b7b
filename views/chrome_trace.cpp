#include "views/chrome_trace.hpp"

#include <algorithm>
#include <map>
#include <ostream>

#include "base/json.hpp"
#include "base/write_file.hpp"

namespace troupe::core {
namespace {

using EventKind = TraceEvent::Kind;

// A shorter gap between two stages is only the step from one to the next.
constexpr Nanoseconds kShortestWait = 2000;

std::string microseconds(Nanoseconds time) {
  return fmt::format("{}.{:03}", time / 1000, time % 1000);
}

// Events are written as text, one a line: a tree of them would take ten times the memory and time.
class ChromeTrace {
 public:
  ChromeTrace(const AlignedTrace& trace, std::ostream& out)
      : trace_(trace), out_(out), last_track_(trace.processes.size()) {
    for (const TraceEvent& event : trace.processes[0].events) {
      if (event.kind != EventKind::kRequest) continue;
      requests_begin_ = std::min(requests_begin_, event.start);
      requests_end_ = std::max(requests_end_, event.end);
    }
    for (size_t arrow = 0; arrow < trace.arrows.size(); ++arrow) {
      arrows_[&trace[trace.arrows[arrow].send]] = arrow;
      arrows_[&trace[trace.arrows[arrow].receipt]] = arrow;
    }
  }

  void write() {
    out_ << R"({"traceEvents":[)";
    Json processes = Json::array();
    for (const ProcessTrace& process : trace_.processes) {
      ++process_number_;
      write_process(process);
      processes.push_back({{"name", process.name},
                           {"events", process.events.size()},
                           {"events_left_out", process.left_out},
                           {"lost", process.was_lost},
                           {"clock_error_us", process.clock.error() / 1e3}});
    }
    out_ << "\n],\n\"otherData\":"
         << to_text({{"event_limit", kMostTraceEvents}, {"processes", processes}}) << "}\n";
  }

 private:
  void write_process(const ProcessTrace& process) {
    describe(0, "process_name", R"("name":)" + to_line(process.name));
    describe(0, "process_sort_index", fmt::format(R"("sort_index":{})", process_number_));
    texts_.resize(process.texts.size());
    std::ranges::transform(process.texts, texts_.begin(), to_line);

    // Only the bus's thread receives.
    std::map<uint32_t, size_t> tracks;
    const auto receipt = std::ranges::find(process.events, EventKind::kReceive, &TraceEvent::kind);
    if (receipt != process.events.end()) tracks[receipt->thread] = new_track("network");
    int threads = 0;
    Nanoseconds end = 0;
    for (const TraceEvent& event : process.events) {
      const bool is_step = event.kind == EventKind::kRequest && process.texts[event.name] == "step";
      size_t& track = is_step ? lane_for(event) : tracks[event.thread];
      if (track == 0) track = new_track(is_step ? "steps" : fmt::format("thread {}", ++threads));
      write_event(track, event);
      end = std::max(end, event.end);
    }
    const bool is_whole = process.left_out == 0 && !process.was_lost;
    if (process_number_ > 1) write_waits(process, is_whole ? requests_end_ : 0);
    if (is_whole) return;
    write_line(new_track("missing"),
               fmt::format(R"("ph":"i","s":"p","cat":"gap","name":"{}","ts":{},)"
                           R"("args":{{"events_left_out":{}}})",
                           process.left_out > 0 ? "the trace is full" : "the worker was lost",
                           microseconds(end), process.left_out));
  }

  // A decoder's steps overlap, and no thread waits for them.
  size_t& lane_for(const TraceEvent& step) {
    auto lane =
        std::ranges::find_if(lanes_, [&](const Lane& each) { return each.end <= step.start; });
    if (lane == lanes_.end()) lane = lanes_.emplace(lane);
    lane->end = step.end;
    return lane->track;
  }

  void write_event(size_t track, const TraceEvent& event) {
    const TraceEvent::Figures& figures = event.figures;
    const std::string& name = texts_[event.name];
    const std::string& detail = texts_[event.detail];
    const std::string request = fmt::format(R"("request":{})", figures.request);
    const auto slice = [&](std::string_view category, std::string_view title,
                           std::string_view arguments) {
      write_slice(track, category, title, event.start, event.end, arguments);
    };
    switch (event.kind) {
      case EventKind::kKernel:
        return slice("kernel", name, R"("node":)" + detail);
      case EventKind::kStage:
        return slice("stage", fmt::format(R"("stage #{}")", figures.unit),
                     fmt::format(R"({},"step":{})", request, figures.iteration));
      case EventKind::kSend:
        slice("message", R"("send")",
              fmt::format(R"("message":{},{},"tensor_bytes":{})", name, request, figures.bytes));
        return write_arrow_end(track, event, R"("ph":"s")");
      case EventKind::kReceive:
        slice("message", R"("receive")", fmt::format(R"("message":{},{})", name, request));
        return write_arrow_end(track, event, R"("ph":"f","bp":"e")");
      case EventKind::kRequest:
        return slice("request", name, request);
      case EventKind::kSetUp:
        return slice("setup", name, "");
      case EventKind::kFailure:
        return write_line(track,
                          fmt::format(R"("ph":"i","s":"p","cat":"failure","name":{},"ts":{},)"
                                      R"("args":{{{},"reason":{}}})",
                                      name, microseconds(event.start), request, detail));
    }
  }

  // A viewer ties it to the slice that is open on its track at its time.
  void write_arrow_end(size_t track, const TraceEvent& event, std::string_view phase) {
    const auto found = arrows_.find(&event);
    if (found == arrows_.end()) return;
    write_line(track, fmt::format(R"({},"cat":"message","name":"message","id":{},"ts":{})", phase,
                                  found->second + 1, microseconds(event.start)));
  }

  // The times, from the first request on, at which the worker has no stage to run.
  void write_waits(const ProcessTrace& worker, Nanoseconds end) {
    const size_t track = new_track("waits");
    Nanoseconds idle_since = requests_begin_;
    const auto wait_until = [&](Nanoseconds time, std::string_view arguments) {
      if (time - idle_since >= kShortestWait)
        write_slice(track, "wait", R"("wait")", idle_since, time, arguments);
    };
    for (const TraceEvent& event : worker.events) {
      if (event.kind != EventKind::kStage) continue;
      wait_until(event.start, fmt::format(R"("until":"stage #{}")", event.figures.unit));
      idle_since = idle_since == INT64_MAX ? event.end : std::max(idle_since, event.end);
    }
    wait_until(end, "");
  }

  // As on Linux, no thread has the number of another process or of its threads.
  size_t new_track(std::string_view name) {
    describe(++last_track_, "thread_name", fmt::format(R"("name":"{}")", name));
    return last_track_;
  }

  void describe(size_t track, std::string_view property, std::string_view arguments) {
    write_line(track, fmt::format(R"("ph":"M","name":"{}","args":{{{}}})", property, arguments));
  }

  void write_slice(size_t track, std::string_view category, std::string_view name,
                   Nanoseconds start, Nanoseconds end, std::string_view arguments) {
    write_line(track, fmt::format(R"("ph":"X","cat":"{}","name":{},"ts":{},"dur":{},"args":{{{}}})",
                                  category, name, microseconds(start), microseconds(end - start),
                                  arguments));
  }

  void write_line(size_t track, std::string_view fields) {
    out_ << fmt::format("{}\n{{\"pid\":{},\"tid\":{},{}}}", std::exchange(separator_, ","),
                        process_number_, track == 0 ? process_number_ : track, fields);
  }

  struct Lane {
    size_t track;
    Nanoseconds end;
  };

  const AlignedTrace& trace_;
  std::ostream& out_;
  std::map<const TraceEvent*, size_t> arrows_;  // by both of their ends
  std::vector<Lane> lanes_;
  Nanoseconds requests_begin_ = INT64_MAX;
  Nanoseconds requests_end_ = 0;

  std::string_view separator_;
  size_t process_number_ = 0;
  size_t last_track_;
  std::vector<std::string> texts_;  // the process's, as JSON
};

}  // namespace

void write_chrome_trace(const std::filesystem::path& path, const AlignedTrace& trace) {
  write_file(path, [&](std::ostream& out) { ChromeTrace(trace, out).write(); });
}

}  // namespace troupe::core
