// OpenAI's /v1/responses.

#include "server/chat/chat_request.hpp"
#include "server/chat/dialect.hpp"
#include "server/chat/responses_request.hpp"

namespace troupe::server {
namespace {

TextRequest response_request(const JsonObject& body, const LanguageModel& model) {
  const Json chat = chat_for_response(body);
  TextRequest request = read_chat_request({chat, "the body"}, model);
  request.must_fit_max_tokens = false;
  return request;
}

// A response repeats these of its request.
Json settings_in(const JsonObject& body, const GenerateOptions& options) {
  constexpr std::string_view kRepeated[] = {
      "instructions",        "max_output_tokens", "metadata",    "text",
      "parallel_tool_calls", "reasoning",         "tool_choice", "tools"};
  Json settings = {{"parallel_tool_calls", true}, {"tool_choice", "auto"},
                   {"tools", Json::array()},      {"temperature", options.temperature},
                   {"top_p", options.top_p},      {"store", false}};
  settings.update(members_named(body, kRepeated));
  return settings;
}

class Response final : public Dialect {
 public:
  Response(const JsonObject& body, const LanguageModel& model)
      : Dialect(response_request(body, model)), settings_(settings_in(body, request_.options)) {}

  Json whole_answer(Choices choices) override {
    const Choice& choice = choices[0];
    Json response = response_that_is(status_of(choice));
    for (const Block& block : choice.blocks)
      response["output"].push_back(
          item_of(block, &block == &choice.blocks.back() ? status_of(choice) : kCompleted));
    if (is_cut_short(choice)) response["incomplete_details"] = {{"reason", "max_output_tokens"}};
    const Usage used = usage_of(choices);
    response["usage"] = {
        {"input_tokens", used.prompt},
        {"input_tokens_details", {{"cached_tokens", used.cached}, {"cache_write_tokens", 0}}},
        {"output_tokens", used.made},
        {"output_tokens_details", {{"reasoning_tokens", used.reasoning}}},
        {"total_tokens", used.prompt + used.made}};
    return response;
  }

  std::string on_start(Choices) override {
    const Json members = {{"response", response_that_is(kInProgress)}};
    const std::string first = event("created", members);
    return first + event("in_progress", members);
  }

  std::string on_block_start(const Choice& choice) override {
    const Block& block = choice.blocks.back();
    Json item = item_of(block, kInProgress);
    if (item.contains("content")) item["content"].clear();
    std::string events = item_event("output_item.added", choice, {{"item", std::move(item)}});
    if (block.kind != Block::Kind::kCall)
      events += part_event("content_part.added", choice, {{"part", part_of(block)}});
    return events;
  }

  std::string on_text(const Choice& choice, const std::string& text) override {
    return part_event(stream_of(choice) + ".delta", choice,
                      {{"delta", text}, {"logprobs", Json::array()}});
  }

  std::string on_block_end(const Choice& choice) override {
    const Block& block = choice.blocks.back();
    const bool is_call = block.kind == Block::Kind::kCall;
    std::string events =
        part_event(stream_of(choice) + ".done", choice,
                   is_call ? Json{{"name", block.tool}, {"arguments", block.text}}
                           : Json{{"text", block.text}, {"logprobs", Json::array()}});
    if (!is_call) events += part_event("content_part.done", choice, {{"part", part_of(block)}});
    return events +
           item_event("output_item.done", choice, {{"item", item_of(block, status_of(choice))}});
  }

  std::string on_end(Choices choices) override {
    return event(status_of(choices[0]), {{"response", whole_answer(choices)}});
  }

  std::string on_failure(const Refusal& refusal) override {
    Json response = response_that_is("failed");
    response["error"] = {{"code", "server_error"}, {"message", refusal.what()}};
    return event("failed", {{"response", std::move(response)}});
  }

 private:
  static constexpr const char* kInProgress = "in_progress";
  static constexpr const char* kCompleted = "completed";

  static bool is_cut_short(const Choice& choice) {
    return choice.ending && choice.ending->reason == Ending::Reason::kLength;
  }
  static const char* status_of(const Choice& choice) {
    return is_cut_short(choice) ? "incomplete" : kCompleted;
  }

  static std::string stream_of(const Choice& choice) {
    const Block::Kind kind = choice.blocks.back().kind;
    if (kind == Block::Kind::kCall) return "function_call_arguments";
    return kind == Block::Kind::kText ? "output_text" : "reasoning_text";
  }

  static std::string id_of(const Block& block) {
    if (block.kind == Block::Kind::kCall) return "fc_" + block.id;
    return (block.kind == Block::Kind::kText ? "msg_" : "rs_") + block.id;
  }

  static Json part_of(const Block& block) {
    if (block.kind == Block::Kind::kReasoning)
      return {{"type", "reasoning_text"}, {"text", block.text}};
    return {{"type", "output_text"}, {"text", block.text}, {"annotations", Json::array()}};
  }

  static Json item_of(const Block& block, const char* status) {
    Json item = {{"id", id_of(block)}, {"status", status}};
    if (block.kind == Block::Kind::kCall) {
      item.update({{"type", "function_call"},
                   {"call_id", block.id},
                   {"name", block.tool},
                   {"arguments", block.text}});
      return item;
    }
    item.update(block.kind == Block::Kind::kText
                    ? Json{{"type", "message"}, {"role", "assistant"}}
                    : Json{{"type", "reasoning"}, {"summary", Json::array()}});
    item["content"] = Json::array({part_of(block)});
    return item;
  }

  Json response_that_is(const char* status) const {
    Json response = {
        {"id", id_},        {"object", "response"},           {"created_at", created_},
        {"status", status}, {"model", request_.model.name()}, {"output", Json::array()},
        {"error", nullptr}, {"incomplete_details", nullptr}};
    response.update(settings_);
    return response;
  }

  std::string event(const std::string& type, Json members) {
    members["sequence_number"] = events_++;
    return named_event("response." + type, members);
  }
  std::string item_event(const std::string& type, const Choice& choice, Json members) {
    members["output_index"] = choice.blocks.size() - 1;
    return event(type, std::move(members));
  }
  std::string part_event(const std::string& type, const Choice& choice, Json members) {
    members.update({{"item_id", id_of(choice.blocks.back())}, {"content_index", 0}});
    return item_event(type, choice, std::move(members));
  }

  const Json settings_;
  const std::string id_ = "resp_" + random_id();
  const int64_t created_ = unix_seconds();
  int64_t events_ = 0;
};

}  // namespace

std::unique_ptr<Dialect> read_response(const JsonObject& body, const LanguageModel& model) {
  return std::make_unique<Response>(body, model);
}

}  // namespace troupe::server
