// OpenAI's /v1/chat/completions.

#include <algorithm>

#include "server/chat/chat_request.hpp"
#include "server/chat/completion_dialect.hpp"

namespace troupe::server {
namespace {

class ChatCompletion final : public CompletionDialect {
 public:
  ChatCompletion(const JsonObject& body, const LanguageModel& model)
      : CompletionDialect(read_chat_request(body, model), body,
                          {"chatcmpl-", "chat.completion", "chat.completion.chunk"}) {}

  std::string on_start(Choices choices) override {
    std::string events;
    for (const Choice& choice : choices)
      events += chunk_of(choice, {{"role", "assistant"}, {"content", ""}});
    return events;
  }

  std::string on_block_start(const Choice& choice) override {
    const Block& block = choice.blocks.back();
    return block.kind == Block::Kind::kCall ? call_chunk(choice, call_of(block)) : "";
  }

  std::string on_text(const Choice& choice, const std::string& text) override {
    const Block::Kind kind = choice.blocks.back().kind;
    if (kind == Block::Kind::kCall)
      return call_chunk(choice, {{"function", {{"arguments", text}}}});
    return chunk_of(choice,
                    kind == Block::Kind::kText ? Json{{"content", text}} : reasoning_of(text));
  }

  std::string on_choice_end(const Choice& choice) override {
    return chunk_with(framed(choice, "delta", Json::object(), finish_reason(choice)));
  }

 private:
  Json whole_choice(const Choice& choice) override {
    const std::string content = choice.joined(Block::Kind::kText);
    Json message = {{"role", "assistant"},
                    {"content", content.empty() && choice.calls > 0 ? Json() : Json(content)}};
    if (const std::string reasoning = choice.joined(Block::Kind::kReasoning); !reasoning.empty())
      message.update(reasoning_of(reasoning));
    for (const Block& block : choice.blocks)
      if (block.kind == Block::Kind::kCall) message["tool_calls"].push_back(call_of(block));
    return framed(choice, "message", std::move(message), finish_reason(choice));
  }

  // Clients look for one name or the other.
  static Json reasoning_of(const std::string& text) {
    return {{"reasoning_content", text}, {"reasoning", text}};
  }

  static Json call_of(const Block& block) {
    return {{"id", block.id},
            {"type", "function"},
            {"function", {{"name", block.tool}, {"arguments", block.text}}}};
  }

  std::string call_chunk(const Choice& choice, Json call) {
    call["index"] = choice.calls - 1;
    return chunk_of(choice, {{"tool_calls", Json::array({std::move(call)})}});
  }

  std::string chunk_of(const Choice& choice, Json delta) {
    return chunk_with(framed(choice, "delta", std::move(delta), nullptr));
  }

  Json framed(const Choice& choice, const char* name, Json message, Json reason) {
    return {{"index", choice.index},
            {name, std::move(message)},
            {"logprobs", new_logprobs(choice)},
            {"finish_reason", std::move(reason)}};
  }

  Json new_logprobs(const Choice& choice) {
    if (!request_.options.logprobs) return nullptr;
    Json entries = Json::array();
    for (const Token& token : take_new_tokens(choice)) {
      if (std::ranges::count(*request_.options.stop_ids, token.id) > 0) continue;
      Json& entry = entries.emplace_back(scored(token.id, token.logprob));
      Json& likeliest = entry["top_logprobs"] = Json::array();
      for (const auto& [id, logprob] : token.likeliest) likeliest.push_back(scored(id, logprob));
    }
    return {{"content", std::move(entries)}};
  }

  Json scored(int64_t id, double logprob) const {
    const std::string bytes = request_.model.tokenizer().bytes_of(id);
    return {{"token", bytes},
            {"logprob", finite(logprob)},
            {"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
  }
};

}  // namespace

std::unique_ptr<Dialect> read_chat_completion(const JsonObject& body, const LanguageModel& model) {
  return std::make_unique<ChatCompletion>(body, model);
}

}  // namespace troupe::server
