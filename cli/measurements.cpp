#include "cli/measurements.hpp"

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "base/printable.hpp"

namespace troupe::cli {
namespace {

double median_ms(const Measurements& measured) {
  const std::vector<double>& times = measured.sorted_ms;
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

double p99_ms(const Measurements& measured) {
  return measured.sorted_ms[std::ceil(0.99 * measured.sorted_ms.size()) - 1];
}

// Times and calls are for one request.
core::Json operators_json(const Measurements& measured) {
  const auto requests = static_cast<double>(measured.profiled_requests);
  double total = 0;
  for (const Profile::OperatorTime& timed : measured.profile.operators) total += timed.seconds;
  core::Json rows = core::Json::array();
  for (const Profile::OperatorTime& timed : measured.profile.operators)
    rows.push_back({{"name", timed.name},
                    {"calls", timed.calls / requests},
                    {"ms", 1000 * timed.seconds / requests},
                    {"share", total > 0 ? timed.seconds / total : 0}});
  return rows;
}

// A stage may outlast its request by a moment.
double busy_share(const Profile& profile, const Profile::Worker& worker) {
  return std::min(worker.busy_seconds / profile.seconds, 1.0);
}

}  // namespace

std::string text_of(const Measurements& measured) {
  std::string text = fmt::format(
      "load {:.3f} s, first request {:.4g} ms\n"
      "{} requests, {} at a time: median {:.4g} ms, p99 {:.4g} ms, {:.1f} a second\n"
      "\nover {} more, with each kernel timed:\n"
      "  share  a request      calls  operator\n",
      measured.load_seconds, measured.first_ms, measured.sorted_ms.size(), measured.concurrency,
      median_ms(measured), p99_ms(measured), measured.requests_per_second,
      measured.profiled_requests);
  for (const core::Json& row : operators_json(measured))
    text +=
        fmt::format("{:6.1f}% {:>10} {:10.8g}  {}\n", 100 * row["share"].get<double>(),
                    core::quantity(row["ms"].get<double>() / 1000, "s"), row["calls"].get<double>(),
                    core::printable(row["name"].get<std::string>()));
  text += "\n   busy  worker\n";
  for (const Profile::Worker& worker : measured.profile.workers)
    text += fmt::format("{:6.1f}%  {}\n", 100 * busy_share(measured.profile, worker),
                        core::printable(worker.address));
  return text;
}

std::string json_of(const Measurements& measured) {
  core::Json workers = core::Json::array();
  for (const Profile::Worker& worker : measured.profile.workers)
    workers.push_back(
        {{"address", worker.address}, {"busy", busy_share(measured.profile, worker)}});
  return core::to_line({{"load_seconds", measured.load_seconds},
                        {"first_ms", measured.first_ms},
                        {"min_ms", measured.sorted_ms[0]},
                        {"median_ms", median_ms(measured)},
                        {"p99_ms", p99_ms(measured)},
                        {"requests_per_second", measured.requests_per_second},
                        {"flops", measured.flops},
                        {"weight_bytes", measured.weight_bytes},
                        {"profiled_requests", measured.profiled_requests},
                        {"operators", operators_json(measured)},
                        {"workers", workers}}) +
         "\n";
}

}  // namespace troupe::cli
