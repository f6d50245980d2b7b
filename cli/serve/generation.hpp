#pragma once

#include <optional>
#include <string>

#include "cli/serve/http.hpp"
#include "cli/serve/signature.hpp"
#include "troupe/generator.hpp"

namespace troupe::cli {

// One request to /generate or /generate_stream.
class Generation {
 public:
  // Reads the body and checks its form.
  Generation(const HttpRequest& request, const Signature& signature,
             const GeneratorOptions& limits);

  std::optional<Seconds> timeout() const { return timeout_; }

  // Throws what run() would before it starts, while a stream's status can still be chosen.
  void check(const Generator& generator) const;
  TokenIds run(const Generator& generator, const Deadline& deadline,
               std::function<void(int64_t)> on_token) const;

  Json answer_with(const TokenIds& tokens) const;
  // Also says why the generation ended, which made `all` tokens.
  Json last_answer_with(const TokenIds& tokens, const TokenIds& all) const;

 private:
  void read_prompt(std::string_view text, int64_t max_context);
  void read_parameters(const JsonObject& parameters);

  const Signature& signature_;
  std::optional<std::string> id_;
  std::optional<Seconds> timeout_;
  TokenIds prompt_;
  GenerateOptions options_;
};

}  // namespace troupe::cli
