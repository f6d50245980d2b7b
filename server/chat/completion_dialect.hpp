#pragma once

#include "server/chat/dialect.hpp"

namespace troupe::server {

// What OpenAI's chat and text completions share: the envelope, the usage and a stream's end.
class CompletionDialect : public Dialect {
 public:
  struct Names {
    const char* id_prefix;
    const char* object;
    const char* chunk;
  };

  CompletionDialect(TextRequest request, const JsonObject& body, const Names& names);

  Json whole_answer(Choices choices) final;
  std::string on_end(Choices choices) final;
  std::string on_failure(const Refusal& refusal) final;

 protected:
  virtual Json whole_choice(const Choice& choice) = 0;

  std::string chunk_with(Json choice) const;
  // Null until it has ended.
  static Json finish_reason(const Choice& choice);
  // JSON has no infinity.
  static double finite(double logprob) { return std::max(logprob, -9999.0); }

  // Each token is given once.
  std::span<const Token> take_new_tokens(const Choice& choice);
  bool has_new_tokens(const Choice& choice) const {
    return taken_[choice.index] < choice.tokens.size();
  }

 private:
  Json envelope(const char* object, Json choices) const;
  Json usage(Choices choices) const;

  const Names names_;
  const std::string id_;
  const int64_t created_ = unix_seconds();
  const bool streams_usage_;
  std::vector<size_t> taken_;
};

}  // namespace troupe::server
