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
  if (runs_the_model(route) && status == Status::kOk) durations_[route].add(duration);
}

void Metrics::TokenWatch::note(const Token& token) {
  const Clock::time_point now = Clock::now();
  const Seconds wait = now - std::exchange(last_, now);
  const std::scoped_lock lock(metrics_.mutex_);
  if (!std::exchange(is_first_, false)) return metrics_.between_tokens_.add(wait);
  metrics_.to_first_token_.add(wait);
  metrics_.prompt_tokens_ += token.position;
  metrics_.cached_tokens_ += token.cached_tokens;
}

void Metrics::Histogram::add(Seconds duration) {
  ++count;
  sum += duration.count();
  for (size_t i = 0; i < kBucketSeconds.size(); ++i)
    if (duration.count() <= kBucketSeconds[i]) ++at_most[i];
}

std::string Metrics::Histogram::text(const char* name, const std::string& labels) const {
  std::string lines;
  for (size_t i = 0; i < kBucketSeconds.size(); ++i)
    lines +=
        fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name, labels, kBucketSeconds[i], at_most[i]);
  lines += fmt::format("{}_bucket{{{},le=\"+Inf\"}} {}\n", name, labels, count);
  lines += fmt::format("{}_sum{{{}}} {}\n", name, labels, sum);
  return lines + fmt::format("{}_count{{{}}} {}\n", name, labels, count);
}

std::string Metrics::text(bool is_ready, const Admission::Load& load) {
  std::string text;
  const auto add = [&](const char* name, const char* type, const char* help, int64_t value) {
    text += family(name, type, help) + fmt::format("{}{{{}}} {}\n", name, model_label_, value);
  };
  add("troupe_ready", "gauge", "1 while the server is ready.", is_ready ? 1 : 0);
  add("troupe_requests_running", "gauge", "Requests that the model is running.", load.turns);
  add("troupe_requests_waiting", "gauge", "Other accepted requests.", load.tickets - load.turns);
  text += family("process_resident_memory_bytes", "gauge", "Resident memory of the server.");
  text += fmt::format("process_resident_memory_bytes {}\n", resident_bytes());
  const std::scoped_lock lock(mutex_);
  add("troupe_generated_tokens_total", "counter", "Tokens generated.",
      to_first_token_.count + between_tokens_.count);
  add("troupe_prompt_tokens_total", "counter", "Tokens of prompts.", prompt_tokens_);
  add("troupe_cached_prompt_tokens_total", "counter", "Those that were not computed again.",
      cached_tokens_);
  return text + request_counts() + durations();
}

std::string Metrics::request_counts() const {
  constexpr const char* kName = "troupe_requests_total";
  std::string text = family(kName, "counter", "Requests answered, by route and status.");
  for (const auto& [key, count] : requests_)
    text += fmt::format("{}{{{},route=\"{}\",code=\"{}\"}} {}\n", kName, model_label_,
                        label_of(key.first), static_cast<int>(key.second), count);
  return text;
}

std::string Metrics::durations() const {
  constexpr const char* kWhole = "troupe_request_duration_seconds";
  constexpr const char* kFirst = "troupe_time_to_first_token_seconds";
  constexpr const char* kBetween = "troupe_time_between_tokens_seconds";
  std::string text = family(kWhole, "histogram", "From arrival to answer, for successes.");
  for (const auto& [route, histogram] : durations_)
    text += histogram.text(kWhole, fmt::format("{},route=\"{}\"", model_label_, label_of(route)));
  text += family(kFirst, "histogram", "From a request's arrival to a sequence's first token.");
  text += to_first_token_.text(kFirst, model_label_);
  text += family(kBetween, "histogram", "From a sequence's token to its next.");
  return text + between_tokens_.text(kBetween, model_label_);
}

}  // namespace troupe::server
