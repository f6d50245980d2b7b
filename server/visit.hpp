#pragma once

#include <memory>
#include <optional>

#include "server/admission.hpp"
#include "server/http/http.hpp"
#include "server/served_model.hpp"

namespace troupe::server {

// What a request holds until it has been answered, when it is counted and logged.
struct Visit {
  // Each API has its own form of errors.
  enum class Api { kInferenceProtocol, kOpenAi, kAnthropic };

  // It counts for `metrics` unless it turns to a model.
  Visit(Metrics& metrics, Deadline deadline, std::string_view path);
  Visit(const Visit&) = delete;
  ~Visit();

  void admit(Admission& admission);
  void turn_to(ServedModel& wanted);
  void leave_the_queue() {
    place.reset();
    turn.reset();
  }

  Refusal refusal_for(const std::exception& failure) const;
  HttpReply reply_for(const Refusal& refusal) const;

  Metrics* metrics;
  ServedModel* model = nullptr;
  Deadline deadline;
  const Api api;
  std::optional<Metrics::TokenWatch> tokens;  // of a request with one sequence
  Route route = Route::kUnknown;
  Status status = Status::kClientGone;  // unless it gets as far as an answer
  std::optional<Admission::Ticket> ticket;
  std::shared_ptr<Admission::Place> place;
  std::optional<Turns::Turn> turn;
};

using SharedVisit = std::shared_ptr<Visit>;

HttpReply event_stream(std::function<std::optional<std::string>(const HttpReply::Send&)> stream);

}  // namespace troupe::server
