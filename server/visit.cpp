#include "server/visit.hpp"

#include <cstdio>

#include <fmt/chrono.h>

#include "base/error.hpp"
#include "server/chat/errors.hpp"
#include "troupe/error.hpp"

namespace troupe::server {
namespace {

Visit::Api api_at(std::string_view path) {
  if (path.starts_with("/v1/messages")) return Visit::Api::kAnthropic;
  return path.starts_with("/v1/") ? Visit::Api::kOpenAi : Visit::Api::kInferenceProtocol;
}

}  // namespace

Visit::Visit(Metrics& metrics, Deadline deadline, std::string_view path)
    : metrics(&metrics), deadline(std::move(deadline)), api(api_at(path)) {}

// The line has nothing that the client wrote. Probes and scrapes would drown the rest.
Visit::~Visit() {
  const Seconds duration = Clock::now() - deadline.arrival;
  metrics->count_request(route, status, duration);
  leave_the_queue();
  if (ticket) --metrics->accepted;
  if (is_for_monitoring(route)) return;
  const std::string line = fmt::format(
      "{:%FT%TZ} model={} route={} status={} seconds={:.3f}\n", fmt::gmtime(std::time(nullptr)),
      to_line(metrics->model_name()), label_of(route), static_cast<int>(status), duration.count());
  std::fputs(line.c_str(), stderr);
}

void Visit::admit(Admission& admission) {
  ticket.emplace(admission);
  ++metrics->accepted;
}

void Visit::turn_to(ServedModel& wanted) {
  model = &wanted;
  if (metrics == &wanted.metrics()) return;
  if (ticket) {
    --metrics->accepted;
    ++wanted.metrics().accepted;
  }
  metrics = &wanted.metrics();
}

Refusal Visit::refusal_for(const std::exception& failure) const {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&failure)) return *refusal;
  // The tokenizer, the chat template or the grammar could not take the request's text.
  if (dynamic_cast<const core::Error*>(&failure) != nullptr)
    return bad_request("{}", failure.what());
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error == nullptr) return {Status::kInternalError, "{}", failure.what()};
  switch (error->kind()) {
    case Error::Kind::kInput:
      return bad_request("{}", error->what());
    case Error::Kind::kCluster:
      return {Status::kUnavailable, "{}", error->what()};
    case Error::Kind::kCancelled:
      return deadline.refusal();
    default:
      return {Status::kModelFailed, "{}", error->what()};
  }
}

HttpReply Visit::reply_for(const Refusal& refusal) const {
  Json error = {{"error", refusal.what()}};
  if (api == Api::kOpenAi) error = openai_error(refusal);
  if (api == Api::kAnthropic) error = anthropic_error(refusal);
  HttpReply reply{to_line(error), refusal.status()};
  if (reply.status == Status::kUnauthorized) reply.headers = {{"WWW-Authenticate", "Bearer"}};
  if (reply.status == Status::kUnavailable) reply.headers = {{"Retry-After", "1"}};
  if (reply.status == Status::kWrongMethod)
    reply.headers = {{"Allow", runs_the_model(route) ? "POST" : "GET, HEAD"}};
  return reply;
}

HttpReply event_stream(std::function<std::optional<std::string>(const HttpReply::Send&)> stream) {
  return {.content_type = "text/event-stream; charset=utf-8",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = std::move(stream)};
}

}  // namespace troupe::server
