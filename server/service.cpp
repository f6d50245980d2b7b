#include "server/service.hpp"

#include "server/inference_protocol/inference.hpp"
#include "troupe/error.hpp"

namespace troupe::server {
namespace {

Refusal refusal_for(const std::exception& failure, const Deadline& deadline) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&failure)) return *refusal;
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

HttpReply reply_for(const Refusal& refusal, Route route) {
  HttpReply reply{json_text({{"error", refusal.what()}}), refusal.status()};
  if (reply.status == Status::kUnauthorized) reply.headers = {{"WWW-Authenticate", "Bearer"}};
  if (reply.status == Status::kUnavailable) reply.headers = {{"Retry-After", "1"}};
  if (reply.status == Status::kWrongMethod)
    reply.headers = {{"Allow", runs_the_model(route) ? "POST" : "GET, HEAD"}};
  return reply;
}

bool takes_method(Route route, const std::string& method) {
  return runs_the_model(route) ? method == "POST" : method == "GET" || method == "HEAD";
}

std::string event_of(const Json& json) {
  return "data: " + json_text(json) + "\n\n";
}

}  // namespace

// What a request holds until it has been answered, when it is counted.
struct Service::Visit {
  Visit(Metrics& metrics, Deadline deadline) : metrics(metrics), deadline(std::move(deadline)) {}
  Visit(const Visit&) = delete;
  ~Visit() { metrics.count_request(route, status, Clock::now() - deadline.arrival); }

  void leave_the_queue() {
    place.reset();
    turn.reset();
  }

  Metrics& metrics;
  Deadline deadline;
  Route route = Route::kUnknown;
  Status status = Status::kClientGone;  // unless it gets as far as an answer
  std::optional<Admission::Ticket> ticket;
  std::optional<Admission::Place> place;
  std::optional<Admission::Turn> turn;
};

Service::Service(Settings settings, const Signature& signature, ServedModel& model,
                 Admission& admission)
    : settings_(std::move(settings)),
      signature_(signature),
      model_(model),
      admission_(admission),
      metrics_(signature.name()) {}

HttpReply Service::answer(const HttpRequest& request) {
  const auto visit = std::make_shared<Visit>(
      metrics_, Deadline{Clock::now(), settings_.timeout, request.connection.client_gone()});
  // The two differ if the name is not UTF-8.
  for (const std::string& name : {settings_.name, signature_.name()})
    if (visit->route == Route::kUnknown) visit->route = route_of(request.path, name);
  return reply_or_refusal(*visit, [&] { return dispatch(request, visit); });
}

HttpReply Service::reply_or_refusal(Visit& visit, const std::function<HttpReply()>& make) {
  HttpReply reply;
  try {
    reply = make();
  } catch (const std::exception& failure) {
    reply = reply_for(refusal_for(failure, visit.deadline), visit.route);
  }
  if (admission_.load().is_closed) reply.closes = true;
  if (!reply.after_body && !reply.stream) visit.status = reply.status;
  return reply;
}

HttpReply Service::dispatch(const HttpRequest& request, const SharedVisit& visit) {
  if (request.fault) throw Refusal(*request.fault);
  if (!settings_.token) settings_.hosts.check(request);
  const Route route = visit->route;
  const bool is_probe = route == Route::kLive || route == Route::kReady;
  if (!is_probe && !is_authorised(request))
    throw Refusal(Status::kUnauthorized, "the bearer token is missing or wrong");
  if (route == Route::kUnknown)
    throw Refusal(Status::kNotFound, "there is no {}; the model is at /v2/models/{}[/versions/{}]",
                  request.path, signature_.name(), Signature::kVersion);
  if (!takes_method(route, request.method))
    throw Refusal(Status::kWrongMethod, "{} does not take {}", request.path, request.method);

  switch (route) {
    case Route::kLive:
      return {json_text({{"live", true}})};
    case Route::kReady:
      return readiness(request, Json::object());
    case Route::kModelReady:
      return readiness(request, {{"name", signature_.name()}});
    case Route::kServerMetadata:
      return {json_text({{"name", "troupe"},
                         {"version", TROUPE_VERSION},
                         {"extensions", Json::array({"binary_tensor_data"})}})};
    case Route::kModelMetadata:
      return {signature_.metadata()};
    case Route::kMetrics:
      return {metrics_.text(!obstacle(), admission_.load()), Status::kOk, Metrics::kContentType};
    default:
      return accept(request, visit);
  }
}

bool Service::is_authorised(const HttpRequest& request) const {
  return !settings_.token || settings_.token->admits(request.header("Authorization").value_or(""));
}

std::optional<std::string> Service::obstacle() {
  if (admission_.load().is_closed) return "the server is shutting down";
  return model_.loader().obstacle();
}

HttpReply Service::readiness(const HttpRequest& request, Json answer) {
  const std::optional<std::string> reason = obstacle();
  answer["ready"] = !reason;
  // The reason may name workers.
  if (reason) answer["error"] = is_authorised(request) ? *reason : "the server is not ready";
  return {json_text(answer), reason ? Status::kUnavailable : Status::kOk};
}

HttpReply Service::accept(const HttpRequest& request, const SharedVisit& visit) {
  if (visit->route != Route::kInfer && !model_.generation())
    throw bad_request("the model cannot generate: it is no decoder with past_key_values.* inputs");
  if (visit->route == Route::kInfer && model_.only_generates())
    throw bad_request("the model is a language model's checkpoint: use /generate, not /infer");
  visit->ticket.emplace(admission_);
  request.connection.owe_answer_until(visit->deadline.time());
  return {.after_body = [this, visit](HttpRequest& whole) {
    return reply_or_refusal(*visit, [&] {
      if (whole.fault) throw Refusal(*whole.fault);
      visit->place.emplace(admission_);
      return visit->route == Route::kInfer ? infer(whole, *visit) : generate(whole, visit);
    });
  }};
}

HttpReply Service::infer(HttpRequest& request, Visit& visit) {
  const Inference inference(request, signature_);
  Deadline& deadline = visit.deadline;
  deadline.shorten_to(inference.timeout().value_or(deadline.allowed));
  const Session& session = model_.session(deadline);
  visit.turn.emplace(admission_, deadline);
  const NamedValues inputs = inference.decode_inputs();
  return inference.reply_with(
      session.run(inputs, {.timeout = deadline.time_left(), .stop = deadline.client_gone}));
}

HttpReply Service::generate(const HttpRequest& request, const SharedVisit& visit) {
  GenerateRequest generation(request, signature_, *model_.generation());
  Deadline& deadline = visit->deadline;
  deadline.shorten_to(generation.timeout().value_or(deadline.allowed));
  const Generator& generator = model_.generator(deadline);
  generation.fit_to(generator);
  visit->turn.emplace(admission_, deadline);
  if (visit->route == Route::kGenerate) {
    generation.run(generator, deadline, [&](int64_t) {
      metrics_.count_token();
      return true;
    });
    return {json_text(generation.last_answer_with(generation.made()))};
  }

  request.connection.owe_answer_until(deadline.time());
  return {.content_type = "text/event-stream; charset=utf-8",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = [this, generation, visit](const HttpReply::Send& send) mutable {
            return stream(generation, *visit, send);
          }};
}

// While its reader is far behind, a stream is out of the queue and holds only its tokens.
std::optional<std::string> Service::stream(GenerateRequest& generation, Visit& visit,
                                           const HttpReply::Send& send) {
  try {
    if (!visit.place) visit.place.emplace(admission_);
    const Generator& generator = model_.generator(visit.deadline);
    if (!visit.turn) visit.turn.emplace(admission_, visit.deadline);
    generation.run(generator, visit.deadline, [&](int64_t token) {
      metrics_.count_token();
      return send(event_of(generation.answer_with({token})));
    });
    visit.leave_the_queue();
    if (!generation.has_ended()) return std::nullopt;
    visit.status = Status::kOk;
    return event_of(generation.last_answer_with({}));
  } catch (const std::exception& failure) {
    const Refusal refusal = refusal_for(failure, visit.deadline);
    visit.status = refusal.status();
    return event_of({{"error", refusal.what()}});
  }
}

}  // namespace troupe::server
