#include "server/metrics.hpp"

namespace troupe::server {

Metrics::Metrics(const std::string& model_name)
    : model_name_(model_name), model_label_(Exposition::label("model", model_name)) {}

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

void Metrics::Histogram::expose(Exposition& exposition, const Exposition::Family& family,
                                const std::string& labels) const {
  for (size_t i = 0; i < kBucketSeconds.size(); ++i)
    exposition.add(family, fmt::format(R"({},le="{}")", labels, kBucketSeconds[i]), at_most[i],
                   "_bucket");
  exposition.add(family, labels + R"(,le="+Inf")", count, "_bucket");
  exposition.add(family, labels, sum, "_sum");
  exposition.add(family, labels, count, "_count");
}

int64_t Metrics::generated_tokens() {
  const std::scoped_lock lock(mutex_);
  return to_first_token_.count + between_tokens_.count;
}

void Metrics::expose_requests(Exposition& exposition) {
  const auto labels = [&](Route route) {
    return model_label_ + "," + Exposition::label("route", label_of(route));
  };
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, count] : requests_)
    exposition.add({"troupe_requests_total", "counter", "Requests answered, by route and status."},
                   fmt::format(R"({},code="{}")", labels(key.first), static_cast<int>(key.second)),
                   count);
  for (const auto& [route, histogram] : durations_)
    histogram.expose(
        exposition,
        {"troupe_request_duration_seconds", "histogram", "From arrival to answer, for successes."},
        labels(route));
}

void Metrics::expose_work(Exposition& exposition) {
  const auto add_counter = [&](const char* name, const char* help, int64_t value) {
    exposition.add({name, "counter", help}, model_label_, value);
  };
  const auto add_histogram = [&](const char* name, const char* help, const Histogram& histogram) {
    histogram.expose(exposition, {name, "histogram", help}, model_label_);
  };
  add_counter("troupe_batches_total", "Runs that several requests shared.", batches.batches);
  add_counter("troupe_batched_requests_total", "The requests in those.", batches.jobs);
  add_counter("troupe_generated_tokens_total", "Tokens generated.", generated_tokens());
  const std::scoped_lock lock(mutex_);
  add_counter("troupe_prompt_tokens_total", "Tokens of prompts.", prompt_tokens_);
  add_counter("troupe_cached_prompt_tokens_total", "Those that were not computed again.",
              cached_tokens_);
  add_histogram("troupe_time_to_first_token_seconds",
                "From a request's arrival to a sequence's first token.", to_first_token_);
  add_histogram("troupe_time_between_tokens_seconds", "From a sequence's token to its next.",
                between_tokens_);
}

}  // namespace troupe::server
