#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <future>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/function_ref.hpp"
#include "cli/commands.hpp"

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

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

  const std::vector<Value> expected = read_expected(model, arguments.expected);
  const auto timed_request = [&] {
    const Clock::time_point asked = Clock::now();
    const std::vector<Value> outputs = session.run(inputs, {.stop = interrupt});
    const double milliseconds = 1000 * seconds_since(asked);
    for (size_t k = 0; k < expected.size(); ++k)
      if (!agrees(outputs[k], expected[k]))
        throw core::ModelError("output {} is {}, but {} was expected", k, to_string(outputs[k]),
                               to_string(expected[k]));
    return milliseconds;
  };
  const double first_ms = timed_request();
  start = Clock::now();
  const std::vector<double> times =
      time_requests(timed_request, arguments.requests, arguments.concurrency);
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
