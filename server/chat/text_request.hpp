#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/chat/fields.hpp"
#include "server/chat/language_model.hpp"
#include "text/answer/answer_reader.hpp"

namespace troupe::server {

// What to generate, in whichever dialect it was asked.
struct TextRequest {
  static constexpr int64_t kMostChoices = 128;
  // Those that the constructor reads.
  static constexpr std::string_view kFields[] = {"model",
                                                 "stream",
                                                 "n",
                                                 "seed",
                                                 "stop",
                                                 "temperature",
                                                 "top_k",
                                                 "top_p",
                                                 "min_p",
                                                 "logit_bias",
                                                 "ignore_eos",
                                                 "presence_penalty",
                                                 "frequency_penalty",
                                                 "repetition_penalty",
                                                 "max_tokens"};

  // Reads how to sample and when to stop, from OpenAI's fields.
  TextRequest(const JsonObject& body, const LanguageModel& model);

  size_t choice_count() const { return prompts.size() * choices_per_prompt; }
  const TokenIds& prompt_of(size_t choice) const { return prompts[choice / choices_per_prompt]; }
  GenerateOptions options_for(size_t choice, int64_t context) const;

  // Throws what generating would, while a stream's status can still be chosen.
  void check(const Generator& generator) const;

  const LanguageModel& model;
  bool streams = false;
  std::vector<TokenIds> prompts;
  size_t choices_per_prompt = 1;
  GenerateOptions options;
  std::optional<int64_t> max_tokens;  // or else as many as the context has room for
  bool must_fit_max_tokens = true;    // or else the context's end may come first
  std::vector<std::string> stop_strings;

  bool continues_prompt = false;  // so that its first word may have a space before it
  core::AnswerFormat format = core::AnswerFormat::plain();
  std::optional<core::Grammar> grammar;
  bool allows_several_calls = true;
};

}  // namespace troupe::server
