#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <future>

#include <fmt/core.h>

#include "cli/commands.hpp"

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Each request's milliseconds, sorted. The first failure stops all callers.
std::vector<double> time_requests(const Session& session, const NamedValues& inputs, int64_t count,
                                  int concurrency, const std::stop_token& interrupt) {
  std::vector<double> times(count);
  std::atomic<int64_t> next{0};
  const auto call = [&] {
    try {
      for (int64_t i = next++; i < count; i = next++) {
        const Clock::time_point start = Clock::now();
        session.run(inputs, {.stop = interrupt});
        times[i] = 1000 * seconds_since(start);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> callers(std::min<int64_t>(concurrency, count));
  for (std::future<void>& caller : callers) caller = std::async(std::launch::async, call);
  for (std::future<void>& caller : callers) caller.get();
  std::ranges::sort(times);
  return times;
}

}  // namespace

void bench(const Arguments& arguments, const std::stop_token& interrupt) {
  Clock::time_point start = Clock::now();
  const Model model = Model::load(arguments.model);
  double load_seconds = seconds_since(start);
  const NamedValues inputs = read_inputs(model, arguments.inputs);
  start = Clock::now();
  const Session session(model, arguments.session);
  session.prepare(inputs);
  load_seconds += seconds_since(start);

  const double first_ms = time_requests(session, inputs, 1, 1, interrupt)[0];
  start = Clock::now();
  const std::vector<double> times =
      time_requests(session, inputs, arguments.requests, arguments.concurrency, interrupt);
  const double per_second = times.size() / seconds_since(start);
  const double median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  const double p99_ms = times[std::ceil(0.99 * times.size()) - 1];

  if (arguments.json) {
    int64_t weight_bytes = 0;
    for (const Report::Worker& worker : session.report().workers)
      weight_bytes += worker.counts.at("weight_bytes");
    fmt::print(
        R"({{"load_seconds": {}, "first_ms": {}, "min_ms": {}, "median_ms": {}, "p99_ms": {}, )"
        R"("requests_per_second": {}, "flops": {}, "weight_bytes": {}}})"
        "\n",
        load_seconds, first_ms, times[0], median_ms, p99_ms, per_second,
        session.estimate_operations(inputs), weight_bytes);
  } else {
    fmt::print(
        "load {:.3f} s, first request {:.4g} ms\n"
        "{} requests, {} at a time: median {:.4g} ms, p99 {:.4g} ms, {:.1f} a second\n",
        load_seconds, first_ms, times.size(), arguments.concurrency, median_ms, p99_ms, per_second);
  }
  write_report(arguments.report, session);
}

}  // namespace troupe::cli
