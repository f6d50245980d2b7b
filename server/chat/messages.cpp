// Anthropic's /v1/messages.

#include "server/chat/chat_request.hpp"
#include "server/chat/dialect.hpp"
#include "server/chat/errors.hpp"
#include "server/chat/messages_request.hpp"

namespace troupe::server {
namespace {

TextRequest message_request(const JsonObject& body, const LanguageModel& model) {
  const Json chat = chat_for_message(body);
  TextRequest request = read_chat_request({chat, "the body"}, model);
  request.must_fit_max_tokens = false;
  return request;
}

class Message final : public Dialect {
 public:
  Message(const JsonObject& body, const LanguageModel& model)
      : Dialect(message_request(body, model)) {
    required(body, "max_tokens");
  }

  Json whole_answer(Choices choices) override {
    Json message = {{"id", id_},
                    {"type", "message"},
                    {"role", "assistant"},
                    {"model", request_.model.name()},
                    {"content", Json::array()}};
    for (const Block& block : choices[0].blocks) message["content"].push_back(content_of(block));
    message.update(stop_of(choices[0]));
    message["usage"] = usage(choices);
    return message;
  }

  std::string on_start(Choices choices) override {
    return named_event("message_start", {{"message", whole_answer(choices)}});
  }

  std::string on_block_start(const Choice& choice) override {
    return block_event("start", choice, {{"content_block", content_of(choice.blocks.back())}});
  }

  std::string on_text(const Choice& choice, const std::string& text) override {
    const Block::Kind kind = choice.blocks.back().kind;
    const std::string name = kind == Block::Kind::kText ? "text" : "thinking";
    Json delta = kind == Block::Kind::kCall
                     ? Json{{"type", "input_json_delta"}, {"partial_json", text}}
                     : Json{{"type", name + "_delta"}, {name, text}};
    return block_event("delta", choice, {{"delta", std::move(delta)}});
  }

  std::string on_block_end(const Choice& choice) override {
    return block_event("stop", choice, Json::object());
  }

  std::string on_end(Choices choices) override {
    return named_event("message_delta",
                       {{"delta", stop_of(choices[0])}, {"usage", usage(choices)}}) +
           named_event("message_stop", Json::object());
  }

  std::string on_failure(const Refusal& refusal) override {
    return named_event("error", anthropic_error(refusal));
  }

 private:
  static std::string block_event(const std::string& what, const Choice& choice, Json members) {
    members["index"] = choice.blocks.size() - 1;
    return named_event("content_block_" + what, members);
  }

  static Json content_of(const Block& block) {
    if (block.kind == Block::Kind::kText) return {{"type", "text"}, {"text", block.text}};
    if (block.kind == Block::Kind::kReasoning)
      return {{"type", "thinking"}, {"thinking", block.text}, {"signature", ""}};
    return {
        {"type", "tool_use"}, {"id", block.id}, {"name", block.tool}, {"input", input_of(block)}};
  }

  // A call that has only begun, or was cut short, has none.
  static Json input_of(const Block& call) {
    try {
      return JsonBody(call.text, JsonBody::kForText).root().members();
    } catch (const Refusal&) {
      return Json::object();
    }
  }

  Json stop_of(const Choice& choice) const {
    if (!choice.ending) return {{"stop_reason", nullptr}, {"stop_sequence", nullptr}};
    const bool has_stop_string = choice.ending->reason == Ending::Reason::kStopString;
    return {{"stop_reason", stop_reason(choice, choice.ending->reason)},
            {"stop_sequence", has_stop_string ? Json(choice.ending->stop_string) : Json()}};
  }

  const char* stop_reason(const Choice& choice, Ending::Reason reason) const {
    if (reason == Ending::Reason::kEndToken) return "end_turn";
    if (reason == Ending::Reason::kStopString) return "stop_sequence";
    if (reason == Ending::Reason::kCalls) return "tool_use";
    return std::ssize(choice.tokens) == request_.max_tokens ? "max_tokens"
                                                            : "model_context_window_exceeded";
  }

  // This API leaves the cached tokens out of the input's.
  Json usage(Choices choices) const {
    const Usage used = usage_of(choices);
    return {{"input_tokens", used.prompt - used.cached},
            {"cache_read_input_tokens", used.cached},
            {"cache_creation_input_tokens", 0},
            {"output_tokens", used.made}};
  }

  const std::string id_ = "msg_" + random_id();
};

}  // namespace

std::unique_ptr<Dialect> read_message(const JsonObject& body, const LanguageModel& model) {
  return std::make_unique<Message>(body, model);
}

Json count_message_tokens(const JsonObject& body, const LanguageModel& model) {
  return {{"input_tokens", message_request(body, model).prompts[0].size()}};
}

}  // namespace troupe::server
