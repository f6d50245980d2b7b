#include "server/metrics.hpp"

#include <fstream>

#include <unistd.h>

namespace troupe::server {
namespace {

// The format escapes these three, and nothing else.
std::string label_value(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return '"' + escaped + '"';
}

std::string family(const char* name, const char* type, const char* help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

int64_t resident_bytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

Metrics::Metrics(const std::string& model_name)
    : model_label_("model=" + label_value(model_name)) {}

void Metrics::count_request(Route route, Status status, Seconds duration) {
  const std::scoped_lock lock(mutex_);
  ++requests_[{route, status}];
  // Under overload, the quick refusals would hide how slow the answers are.
  if (!runs_the_model(route) || status != Status::kOk) return;
  Histogram& histogram = durations_[route];
  ++histogram.count;
  histogram.sum += duration.count();
  for (size_t i = 0; i < kBucketSeconds.size(); ++i)
    if (duration.count() <= kBucketSeconds[i]) ++histogram.at_most[i];
}

std::string Metrics::text(bool is_ready, const Admission::Load& load) {
  std::string text;
  const auto add = [&](const char* name, const char* type, const char* help, int64_t value) {
    text += family(name, type, help) + fmt::format("{}{{{}}} {}\n", name, model_label_, value);
  };
  add("troupe_ready", "gauge", "1 while the server is ready.", is_ready ? 1 : 0);
  add("troupe_requests_running", "gauge", "Requests that the model is running.", load.turns);
  add("troupe_requests_waiting", "gauge", "Other accepted requests.", load.tickets - load.turns);
  add("troupe_generated_tokens_total", "counter", "Tokens generated.", tokens_);
  text += family("process_resident_memory_bytes", "gauge", "Resident memory of the server.");
  text += fmt::format("process_resident_memory_bytes {}\n", resident_bytes());
  const std::scoped_lock lock(mutex_);
  return text + request_counts() + request_durations();
}

std::string Metrics::request_counts() const {
  constexpr const char* kName = "troupe_requests_total";
  std::string text = family(kName, "counter", "Requests answered, by route and status.");
  for (const auto& [key, count] : requests_)
    text += fmt::format("{}{{{},route=\"{}\",code=\"{}\"}} {}\n", kName, model_label_,
                        label_of(key.first), static_cast<int>(key.second), count);
  return text;
}

std::string Metrics::request_durations() const {
  constexpr const char* kName = "troupe_request_duration_seconds";
  std::string text = family(kName, "histogram", "From arrival to answer, for successes.");
  for (const auto& [route, histogram] : durations_) {
    const std::string labels = fmt::format("{},route=\"{}\"", model_label_, label_of(route));
    for (size_t i = 0; i < kBucketSeconds.size(); ++i)
      text += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", kName, labels, kBucketSeconds[i],
                          histogram.at_most[i]);
    text += fmt::format("{}_bucket{{{},le=\"+Inf\"}} {}\n", kName, labels, histogram.count);
    text += fmt::format("{}_sum{{{}}} {}\n", kName, labels, histogram.sum);
    text += fmt::format("{}_count{{{}}} {}\n", kName, labels, histogram.count);
  }
  return text;
}

}  // namespace troupe::server
