#include "server/service.hpp"

#include "server/page/page.hpp"
#include "server/tensor_routes.hpp"
#include "server/text_routes.hpp"

namespace troupe::server {
namespace {

bool takes_method(Route route, const std::string& method) {
  return runs_the_model(route) ? method == "POST" : method == "GET" || method == "HEAD";
}

}  // namespace

Service::Service(Settings settings, ServedModels& models, Admission& admission)
    : settings_(std::move(settings)), models_(models), admission_(admission), monitor_(models) {}

HttpReply Service::answer(const HttpRequest& request) {
  const auto visit = std::make_shared<Visit>(
      models_.only() != nullptr ? models_.only()->metrics() : monitor_.unnamed(),
      Deadline{Clock::now(), settings_.timeout, request.connection.client_gone()}, request.path);
  const auto [route, model] = models_.route_of(request.path);
  visit->route = route;
  if (model != nullptr) visit->turn_to(*model);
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
  // A browser cannot send a token until the page, which holds no secret, has asked for it.
  if (route == Route::kPage && takes_method(route, request.method))
    return page(is_authorised(request));
  if (!is_probe && !is_authorised(request))
    throw Refusal(Status::kUnauthorized, "the bearer token is missing or wrong")
        .about("", "invalid_api_key");
  if (route == Route::kUnknown)
    throw Refusal(Status::kNotFound, "there is no {}; the model is at /v2/models/{}[/versions/{}]",
                  request.path, fmt::join(models_.names(), " or /v2/models/"), Signature::kVersion);
  if (!takes_method(route, request.method))
    throw Refusal(Status::kWrongMethod, "{} does not take {}", request.path, request.method);

  switch (route) {
    case Route::kLive:
      return {to_line({{"live", true}})};
    case Route::kReady:
      return readiness(request, models_.obstacle(), Json::object());
    case Route::kModelReady:
      return readiness(request, visit->model->loader().obstacle(),
                       {{"name", visit->model->name()}});
    case Route::kServerMetadata:
      return {to_line({{"name", "troupe"},
                       {"version", TROUPE_VERSION},
                       {"extensions", Json::array({"binary_tensor_data"})}})};
    case Route::kModelMetadata:
      return {visit->model->signature().metadata()};
    case Route::kModels:
      return list_models(models_);
    case Route::kOneModel:
      return describe_model(models_.named(request.path.substr(kOneModelPath.size())));
    case Route::kMetrics:
      return {monitor_.metrics(admission_.load().is_closed), Status::kOk, Exposition::kContentType};
    case Route::kStatus:
      return {to_line(monitor_.status())};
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

HttpReply Service::readiness(const HttpRequest& request, std::optional<std::string> obstacle,
                             Json answer) {
  if (admission_.load().is_closed) obstacle = "the server is shutting down";
  answer["ready"] = !obstacle;
  // It may name workers.
  if (obstacle) answer["error"] = is_authorised(request) ? *obstacle : "the server is not ready";
  return {to_line(answer), obstacle ? Status::kUnavailable : Status::kOk};
}

HttpReply Service::accept(const HttpRequest& request, const SharedVisit& visit) {
  const bool is_for_text = visit->route >= Route::kChatCompletions;
  if (!is_for_text) check_tensor_route(*visit);
  visit->admit(admission_);
  request.connection.owe_answer_until(visit->deadline.time());
  return {.after_body = [this, visit, is_for_text](HttpRequest& whole) {
    return reply_or_refusal(*visit, [&] {
      if (whole.fault) throw Refusal(*whole.fault);
      visit->place = std::make_shared<Admission::Place>(admission_);
      return is_for_text ? run_on_text(whole, visit, models_)
                         : run_on_tensors(whole, visit, admission_);
    });
  }};
}

}  // namespace troupe::server
