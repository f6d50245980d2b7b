#include "server/text_routes.hpp"

#include "server/chat/text_reply.hpp"
#include "server/embedding/encoder_requests.hpp"

namespace troupe::server {
namespace {

std::unique_ptr<Dialect> dialect_for(Route route, const JsonObject& body,
                                     const LanguageModel& model) {
  if (route == Route::kCompletions) return read_completion(body, model);
  if (route == Route::kResponses) return read_response(body, model);
  if (route == Route::kMessages) return read_message(body, model);
  return read_chat_completion(body, model);
}

// The visit is counted once the reply's threads have ended.
struct OpenStream {
  std::optional<std::string> operator()(const HttpReply::Send& send) const {
    try {
      std::optional<std::string> last = reply->stream(send);
      if (last) visit->status = Status::kOk;
      return last;
    } catch (const std::exception& failure) {
      const Refusal refusal = visit->refusal_for(failure);
      visit->status = refusal.status();
      return reply->dialect().on_failure(refusal);
    }
  }

  SharedVisit visit;
  std::shared_ptr<TextReply> reply;
};

const int64_t kStarted = unix_seconds();

Json model_card(const ServedModel& model) {
  return {{"id", model.name()}, {"object", "model"}, {"created", kStarted}, {"owned_by", "troupe"}};
}

HttpReply generate_text(const HttpRequest& request, const JsonObject& body,
                        const SharedVisit& visit) {
  ServedModel& model = *visit->model;
  std::unique_ptr<Dialect> dialect = dialect_for(visit->route, body, *model.language_model());
  const Generator& generator = model.generator(visit->deadline);
  dialect->request().check(generator);
  // The place goes with the work, and is free when that is done, however slow the reader.
  auto in_turn = [&model, place = std::move(visit->place)](const Deadline& deadline,
                                                           const std::function<void()>& work) {
    const Turns::Turn turn(model.turns(), deadline);
    work();
  };
  const auto reply = std::make_shared<TextReply>(std::move(dialect), generator, visit->deadline,
                                                 model.metrics(), std::move(in_turn));
  if (!reply->dialect().request().streams) return {to_line(reply->whole())};
  request.connection.owe_answer_until(visit->deadline.time());
  return event_stream(OpenStream{visit, reply});
}

HttpReply encode_text(const JsonObject& body, Visit& visit) {
  ServedModel& model = *visit.model;
  if (model.encoder() == nullptr)
    throw bad_request("the model is no embedding or reranking model in safetensors").about("model");
  const RunEncoder run = [&](const std::vector<core::Encoding>& inputs) {
    const Session& session = model.encoding_session(visit.deadline);
    const Turns::Turn turn(model.turns(), visit.deadline);
    return model.encoder()->run(session, inputs, visit.deadline);
  };
  Json answer = (visit.route == Route::kRerank ? rerank : embed)(body, *model.encoder(), run);
  answer["model"] = model.name();
  return {to_line(answer)};
}

}  // namespace

HttpReply list_models(ServedModels& models) {
  Json cards = Json::array();
  for (const ServedModel& model : models) cards.push_back(model_card(model));
  return {to_line({{"object", "list"}, {"data", std::move(cards)}})};
}

HttpReply describe_model(const ServedModel& model) {
  return {to_line(model_card(model))};
}

HttpReply run_on_text(const HttpRequest& request, const SharedVisit& visit, ServedModels& models) {
  const JsonBody json(request.body, JsonBody::kForText);
  visit->turn_to(models.named(json.root().text("model")));
  if (visit->route == Route::kEmbeddings || visit->route == Route::kRerank)
    return encode_text(json.root(), *visit);
  const LanguageModel* decoder = visit->model->language_model();
  if (decoder == nullptr)
    throw bad_request("the model is no decoder, and cannot generate").about("model");
  if (visit->route == Route::kCountTokens)
    return {to_line(count_message_tokens(json.root(), *decoder))};
  return generate_text(request, json.root(), visit);
}

}  // namespace troupe::server
