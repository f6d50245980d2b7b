// OpenAI's /v1/completions.

#include <algorithm>
#include <climits>

#include <fmt/format.h>

#include "server/chat/completion_dialect.hpp"

namespace troupe::server {
namespace {

constexpr std::string_view kCompletionFields[] = {"prompt",         "echo", "logprobs",
                                                  "stream_options", "user", "return_token_ids"};

TextRequest completion_request(const JsonObject& body, const LanguageModel& model) {
  constexpr int64_t kUsualTokens = 16;
  expect_only(body, {TextRequest::kFields, kCompletionFields},
              {{"suffix", ""}, {"best_of", body.count("n").value_or(1)}});
  TextRequest request(body, model);
  const size_t most_prompts = TextRequest::kMostChoices / request.choices_per_prompt;
  for (const TextOrIds& prompt : texts_or_ids_in(body, "prompt", most_prompts))
    request.prompts.push_back(
        prompt.text ? model.tokenizer().encode(*prompt.text, core::Framing::kFramed) : prompt.ids);
  request.continues_prompt = true;
  request.must_fit_max_tokens = request.max_tokens.has_value();
  request.max_tokens = request.max_tokens.value_or(kUsualTokens);
  if (const auto likeliest = body.count("logprobs")) {
    request.options.logprobs = static_cast<int>(std::min<int64_t>(*likeliest, INT_MAX));
    request.options.prompt_logprobs = body.flag("echo").value_or(false);
  }
  return request;
}

int64_t characters_in(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

class TextCompletion final : public CompletionDialect {
 public:
  TextCompletion(const JsonObject& body, const LanguageModel& model)
      : CompletionDialect(completion_request(body, model), body,
                          {"cmpl-", "text_completion", "text_completion"}),
        returns_ids_(body.flag("return_token_ids").value_or(false)),
        states_(request_.choice_count()) {
    if (!body.flag("echo").value_or(false)) return;
    const std::vector<TextOrIds> prompts = texts_or_ids_in(body, "prompt", request_.prompts.size());
    for (size_t index = 0; index < states_.size(); ++index) {
      const TextOrIds& prompt = prompts[index / request_.choices_per_prompt];
      states_[index].echo = prompt.text ? *prompt.text : decoded(prompt.ids);
    }
  }

  std::string on_start(Choices) override { return ": started\n\n"; }

  std::string on_text(const Choice& choice, const std::string& text) override {
    return chunk_with(framed(choice, text, nullptr));
  }

  std::string after_token(const Choice& choice) override {
    const bool shows_tokens = returns_ids_ || request_.options.logprobs;
    return shows_tokens && has_new_tokens(choice) ? on_text(choice, "") : "";
  }

  std::string on_choice_end(const Choice& choice) override {
    return chunk_with(framed(choice, "", finish_reason(choice)));
  }

 private:
  struct State {
    std::optional<std::string> echo;  // until it has been given
    int64_t offset = 0;               // of the next token, in characters
  };

  Json whole_choice(const Choice& choice) override {
    return framed(choice, choice.joined(Block::Kind::kText), finish_reason(choice));
  }

  Json framed(const Choice& choice, const std::string& text, Json reason) {
    const std::optional<std::string> echo = std::exchange(states_[choice.index].echo, {});
    const std::span<const Token> tokens = take_new_tokens(choice);
    Json result = {
        {"index", choice.index},
        {"text", echo.value_or("") + text},
        {"logprobs",
         request_.options.logprobs ? logprobs_of(choice, echo.has_value(), tokens) : Json()},
        {"finish_reason", std::move(reason)}};
    if (!returns_ids_) return result;
    Json& ids = result["token_ids"] = Json::array();
    for (const Token& token : tokens) ids.push_back(token.id);
    return result;
  }

  Json logprobs_of(const Choice& choice, bool echoes, std::span<const Token> tokens) {
    Json spellings = Json::array();
    Json logprobs = Json::array();
    Json likeliest = Json::array();
    Json offsets = Json::array();
    const auto add = [&](int64_t id, const Token* scored) {
      int64_t& offset = states_[choice.index].offset;
      spellings.push_back(spelling_of(id));
      logprobs.push_back(scored != nullptr ? Json(finite(scored->logprob)) : Json());
      likeliest.push_back(scored != nullptr ? likeliest_at(*scored) : Json());
      offsets.push_back(offset);
      if (request_.model.has_tokenizer())
        offset += characters_in(request_.model.tokenizer().bytes_of(id));
    };
    if (echoes) {
      add(request_.prompt_of(choice.index).front(), nullptr);
      for (const Token& token : choice.prompt_tokens) add(token.id, &token);
    }
    for (const Token& token : tokens) add(token.id, &token);
    return {{"tokens", std::move(spellings)},
            {"token_logprobs", std::move(logprobs)},
            {"top_logprobs", std::move(likeliest)},
            {"text_offset", std::move(offsets)}};
  }

  // The token itself is always among them. Of two that are spelt alike, the likelier stays.
  Json likeliest_at(const Token& token) const {
    Json likeliest = Json::object();
    for (const auto& [id, logprob] : token.likeliest)
      likeliest.emplace(spelling_of(id), finite(logprob));
    likeliest.emplace(spelling_of(token.id), finite(token.logprob));
    return likeliest;
  }

  std::string spelling_of(int64_t id) const {
    if (!request_.model.has_tokenizer()) return fmt::format("token_id:{}", id);
    std::string bytes = request_.model.tokenizer().bytes_of(id);
    if (as_utf8(bytes) == bytes) return bytes;
    std::string escaped = "bytes:";
    for (const unsigned char byte : bytes) escaped += fmt::format("\\x{:02x}", byte);
    return escaped;
  }

  std::string decoded(const TokenIds& ids) const {
    const LanguageModel& model = request_.model;
    return model.has_tokenizer() ? model.tokenizer().decode(ids, core::SpecialTokens::kShown) : "";
  }

  const bool returns_ids_;
  std::vector<State> states_;
};

}  // namespace

std::unique_ptr<Dialect> read_completion(const JsonObject& body, const LanguageModel& model) {
  return std::make_unique<TextCompletion>(body, model);
}

}  // namespace troupe::server
