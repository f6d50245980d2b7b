#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/function_ref.hpp"
#include "base/stopwatch.hpp"
#include "cli/commands.hpp"
#include "cli/measurements.hpp"
#include "cli/protected_files.hpp"

namespace troupe::cli {
namespace {

// Floats may differ by as much as in ONNX's backend tests, since another plan may round otherwise.
bool agrees(const Value& got, const Value& want) {
  constexpr double kRelative = 1e-3;
  constexpr double kAbsolute = 1e-5;
  const auto* a = std::get_if<Tensor>(&got);
  const auto* b = std::get_if<Tensor>(&want);
  if (got == want) return true;
  if (a == nullptr || b == nullptr || a->type() != b->type() || a->shape() != b->shape() ||
      !core::is_float(static_cast<core::ElementType>(a->type())))
    return false;
  const Tensor wide_a = a->cast(ElementType::kFloat64);
  const Tensor wide_b = b->cast(ElementType::kFloat64);
  return std::ranges::equal(
      wide_a.elements<double>(), wide_b.elements<double>(), [](double x, double y) {
        return x == y || std::abs(x - y) <= kAbsolute + kRelative * std::abs(y) ||
               (std::isnan(x) && std::isnan(y));
      });
}

std::vector<Value> read_expected(const Model& model, const std::filesystem::path& folder) {
  std::vector<Value> values;
  for (const Port& port : folder.empty() ? std::vector<Port>() : model.outputs())
    values.push_back(read_value(folder / fmt::format("output_{}.pb", values.size()), port.type));
  return values;
}

// Each request's milliseconds, sorted. The first failure stops all callers.
std::vector<double> time_requests(core::FunctionRef<double()> timed_request, int64_t count,
                                  int concurrency) {
  std::vector<double> times(count);
  std::atomic<int64_t> next{0};
  const auto call = [&] {
    try {
      for (int64_t i = next++; i < count; i = next++) times[i] = timed_request();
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

// Timing each kernel slows small ones, so the profile has requests of its own. They add at most a
// quarter to the run, or two seconds, but every caller gets one.
int64_t requests_to_profile(const Arguments& arguments, const Measurements& measured) {
  constexpr double kLongestSeconds = 2;
  const double affordable =
      std::min(arguments.requests / 4.0, measured.requests_per_second * kLongestSeconds);
  return std::min(arguments.requests, std::max<int64_t>(arguments.concurrency, affordable));
}

}  // namespace

void bench(const Arguments& arguments, const std::stop_token& interrupt) {
  Measurements measured{.concurrency = arguments.concurrency};
  core::Stopwatch watch;
  const Model model = Model::load(arguments.model);
  measured.load_seconds = watch.seconds();
  const NamedValues inputs = read_inputs(model, arguments.inputs);
  const std::vector<Value> expected = read_expected(model, arguments.expected);
  ProtectedFiles::check(arguments, model);
  watch = {};
  const Session session(model, session_options(arguments));

  const auto timed_request = [&] {
    const core::Stopwatch since_asked;
    const std::vector<Value> outputs = session.run(inputs, {.stop = interrupt});
    const double milliseconds = 1000 * since_asked.seconds();
    for (size_t k = 0; k < expected.size(); ++k)
      if (!agrees(outputs[k], expected[k]))
        throw core::ModelError("output {} is {}, but {} was expected", k, to_string(outputs[k]),
                               to_string(expected[k]));
    return milliseconds;
  };
  with_records(arguments, session, [&] {
    session.prepare(inputs);
    measured.load_seconds += watch.seconds();
    measured.first_ms = timed_request();
    watch = {};
    measured.sorted_ms = time_requests(timed_request, arguments.requests, arguments.concurrency);
    measured.requests_per_second = arguments.requests / watch.seconds();
  });

  measured.profiled_requests = requests_to_profile(arguments, measured);
  measured.profile = session.profile(
      [&] { time_requests(timed_request, measured.profiled_requests, arguments.concurrency); });
  if (arguments.json) {
    measured.flops = session.estimate_operations(inputs);
    for (const Report::Worker& worker : session.report().workers)
      measured.weight_bytes += worker.counts.at("weight_bytes");
  }
  fmt::print("{}", arguments.json ? json_of(measured) : text_of(measured));
}

}  // namespace troupe::cli
