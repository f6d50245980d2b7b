#include "server/chat/completion_dialect.hpp"

#include "server/chat/errors.hpp"

namespace troupe::server {

CompletionDialect::CompletionDialect(TextRequest request, const JsonObject& body,
                                     const Names& names)
    : Dialect(std::move(request)),
      names_(names),
      id_(names.id_prefix + random_id()),
      streams_usage_(body.object("stream_options").flag("include_usage").value_or(false)),
      taken_(request_.choice_count()) {}

Json CompletionDialect::envelope(const char* object, Json choices) const {
  return {{"id", id_},
          {"object", object},
          {"created", created_},
          {"model", request_.model.name()},
          {"choices", std::move(choices)}};
}

Json CompletionDialect::usage(Choices choices) const {
  const Usage used = usage_of(choices);
  return {{"prompt_tokens", used.prompt},
          {"completion_tokens", used.made},
          {"total_tokens", used.prompt + used.made},
          {"prompt_tokens_details", {{"cached_tokens", used.cached}}},
          {"completion_tokens_details", {{"reasoning_tokens", used.reasoning}}}};
}

Json CompletionDialect::whole_answer(Choices choices) {
  Json answer = envelope(names_.object, Json::array());
  for (const Choice& choice : choices) answer["choices"].push_back(whole_choice(choice));
  answer["usage"] = usage(choices);
  return answer;
}

std::string CompletionDialect::chunk_with(Json choice) const {
  Json chunk = envelope(names_.chunk, Json::array({std::move(choice)}));
  if (streams_usage_) chunk["usage"] = nullptr;
  return event_of(chunk);
}

std::string CompletionDialect::on_end(Choices choices) {
  Json last = envelope(names_.chunk, Json::array());
  last["usage"] = usage(choices);
  return (streams_usage_ ? event_of(last) : "") + "data: [DONE]\n\n";
}

std::string CompletionDialect::on_failure(const Refusal& refusal) {
  return event_of(openai_error(refusal));
}

Json CompletionDialect::finish_reason(const Choice& choice) {
  if (!choice.ending) return nullptr;
  if (choice.ending->reason == Ending::Reason::kLength) return "length";
  return choice.ending->reason == Ending::Reason::kCalls ? "tool_calls" : "stop";
}

std::span<const Token> CompletionDialect::take_new_tokens(const Choice& choice) {
  return std::span(choice.tokens)
      .subspan(std::exchange(taken_[choice.index], choice.tokens.size()));
}

}  // namespace troupe::server
