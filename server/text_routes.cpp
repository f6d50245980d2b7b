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

Json model_card(const std::string& name, int64_t created) {
  return {{"id", name}, {"object", "model"}, {"created", created}, {"owned_by", "troupe"}};
}

}  // namespace

TextRoutes::TextRoutes(std::string name, ServedModel& model, Admission& admission)
    : name_(std::move(name)),
      started_(unix_seconds()),
      model_(model),
      admission_(admission),
      encoder_(TextEncoder::of(model.model())) {
  if (const std::optional<GeneratorOptions>& generation = model.generation())
    language_model_ = std::make_unique<LanguageModel>(name_, model.file(), generation->stop_ids);
}

TextRoutes::~TextRoutes() = default;

void TextRoutes::expect_served(std::string_view name) const {
  if (name != name_)
    throw Refusal(Status::kNotFound, R"(there is no model "{}"; the one served is "{}")", name,
                  name_)
        .about("model", "model_not_found");
}

HttpReply TextRoutes::list_models() const {
  return {json_text({{"object", "list"}, {"data", Json::array({model_card(name_, started_)})}})};
}

HttpReply TextRoutes::describe_model(std::string_view name) const {
  expect_served(name);
  return {json_text(model_card(name_, started_))};
}

HttpReply TextRoutes::run(const HttpRequest& request, const SharedVisit& visit) {
  const JsonBody json(request.body, JsonBody::kForText);
  expect_served(json.root().text("model").value_or(name_));
  if (visit->route == Route::kEmbeddings || visit->route == Route::kRerank)
    return encode(json.root(), *visit);
  if (!language_model_)
    throw bad_request("the model is no decoder, and cannot generate").about("model");
  if (visit->route == Route::kCountTokens)
    return {json_text(count_message_tokens(json.root(), *language_model_))};
  return generate(request, json.root(), visit);
}

HttpReply TextRoutes::generate(const HttpRequest& request, const JsonObject& body,
                               const SharedVisit& visit) {
  std::unique_ptr<Dialect> dialect = dialect_for(visit->route, body, *language_model_);
  const Generator& generator = model_.generator(visit->deadline);
  dialect->request().check(generator);
  // The place goes with the work, and is free when that is done, however slow the reader.
  auto in_turn = [this, place = std::move(visit->place)](const Deadline& deadline,
                                                         const std::function<void()>& work) {
    const Admission::Turn turn(admission_, deadline);
    work();
  };
  const auto reply = std::make_shared<TextReply>(std::move(dialect), generator, visit->deadline,
                                                 visit->metrics, std::move(in_turn));
  if (!reply->dialect().request().streams) return {json_text(reply->whole())};
  request.connection.owe_answer_until(visit->deadline.time());
  return event_stream(OpenStream{visit, reply});
}

HttpReply TextRoutes::encode(const JsonObject& body, Visit& visit) {
  if (!encoder_)
    throw bad_request("the model is no embedding or reranking model in safetensors").about("model");
  const RunEncoder run = [&](const std::vector<core::Encoding>& inputs) {
    const Session& session = model_.session(visit.deadline);
    const Admission::Turn turn(admission_, visit.deadline);
    return encoder_->run(session, inputs, visit.deadline);
  };
  Json answer = (visit.route == Route::kRerank ? rerank : embed)(body, *encoder_, run);
  answer["model"] = name_;
  return {json_text(answer)};
}

}  // namespace troupe::server
