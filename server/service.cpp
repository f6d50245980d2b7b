#include "server/service.hpp"

#include "server/inference_protocol/inference.hpp"

namespace troupe::server {
namespace {

bool takes_method(Route route, const std::string& method) {
  return runs_the_model(route) ? method == "POST" : method == "GET" || method == "HEAD";
}

}  // namespace

Service::Service(Settings settings, const Signature& signature, ServedModel& model,
                 Admission& admission)
    : settings_(std::move(settings)),
      signature_(signature),
      model_(model),
      admission_(admission),
      metrics_(signature.name()),
      text_routes_(signature.name(), model, admission) {}

HttpReply Service::answer(const HttpRequest& request) {
  const auto visit = std::make_shared<Visit>(
      metrics_, Deadline{Clock::now(), settings_.timeout, request.connection.client_gone()},
      request.path);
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
    reply = visit.reply_for(visit.refusal_for(failure));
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
    throw Refusal(Status::kUnauthorized, "the bearer token is missing or wrong")
        .about("", "invalid_api_key");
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
    case Route::kModels:
      return text_routes_.list_models();
    case Route::kOneModel:
      return text_routes_.describe_model(
          std::string_view(request.path).substr(kOneModelPath.size()));
    case Route::kMetrics:
      return {metrics_.text(!obstacle(), admission_.load()), Status::kOk, Metrics::kContentType};
    default:
      return accept(request, visit);
  }
}

bool Service::is_authorised(const HttpRequest& request) const {
  // Anthropic's clients send it in a header of their own.
  return !settings_.token ||
         settings_.token->admits(request.header("Authorization").value_or("")) ||
         settings_.token->admits("Bearer " + request.header("X-Api-Key").value_or(""));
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
  const bool is_for_text = visit->route >= Route::kChatCompletions;
  if (!is_for_text && visit->route != Route::kInfer && !model_.generation())
    throw bad_request("the model cannot generate: it is no decoder with past_key_values.* inputs");
  if (visit->route == Route::kInfer && model_.model().only_generates())
    throw bad_request("the model is a language model's checkpoint: use /generate, not /infer");
  visit->ticket.emplace(admission_);
  request.connection.owe_answer_until(visit->deadline.time());
  return {.after_body = [this, visit, is_for_text](HttpRequest& whole) {
    return reply_or_refusal(*visit, [&] {
      if (whole.fault) throw Refusal(*whole.fault);
      visit->place = std::make_shared<Admission::Place>(admission_);
      if (is_for_text) return text_routes_.run(whole, visit);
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
    generation.run(generator, deadline, [&](const Token& token) {
      visit->tokens.note(token);
      return true;
    });
    return {json_text(generation.last_answer_with(generation.made()))};
  }

  request.connection.owe_answer_until(deadline.time());
  return event_stream([this, generation, visit](const HttpReply::Send& send) mutable {
    return stream(generation, *visit, send);
  });
}

// While its reader is far behind, a stream is out of the queue and holds only its tokens.
std::optional<std::string> Service::stream(GenerateRequest& generation, Visit& visit,
                                           const HttpReply::Send& send) {
  try {
    if (!visit.place) visit.place = std::make_shared<Admission::Place>(admission_);
    const Generator& generator = model_.generator(visit.deadline);
    if (!visit.turn) visit.turn.emplace(admission_, visit.deadline);
    generation.run(generator, visit.deadline, [&](const Token& token) {
      visit.tokens.note(token);
      return send(event_of(generation.answer_with({token.id})));
    });
    visit.leave_the_queue();
    if (!generation.has_ended()) return std::nullopt;
    visit.status = Status::kOk;
    return event_of(generation.last_answer_with({}));
  } catch (const std::exception& failure) {
    const Refusal refusal = visit.refusal_for(failure);
    visit.status = refusal.status();
    return event_of({{"error", refusal.what()}});
  }
}

}  // namespace troupe::server
