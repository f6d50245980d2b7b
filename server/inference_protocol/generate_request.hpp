#pragma once

#include <optional>
#include <string>

#include "server/http/http.hpp"
#include "server/inference_protocol/signature.hpp"
#include "troupe/generator.hpp"

namespace troupe::server {

// One request to /generate or /generate_stream.
class GenerateRequest {
 public:
  // Checks the body's form.
  GenerateRequest(const HttpRequest& request, const Signature& signature,
                  const GeneratorOptions& limits);

  std::optional<Seconds> timeout() const { return timeout_; }

  // Settles its length, and throws what run() would, while a stream's status can still be chosen.
  void fit_to(const Generator& generator);
  // Until it has ended or `on_token` is false. Another call goes on from there.
  void run(const Generator& generator, const Deadline& deadline,
           const std::function<bool(const Token&)>& on_token);
  const TokenIds& made() const { return made_; }
  bool has_ended() const { return has_stopped() || std::ssize(made_) == options_.max_tokens; }

  Json answer_with(const TokenIds& tokens) const;
  // Also says why the generation ended.
  Json last_answer_with(const TokenIds& tokens) const;

 private:
  void read_prompt(std::string_view text);
  void read_parameters(const JsonObject& parameters);
  bool has_stopped() const;

  const Signature& signature_;
  const int64_t max_context_;
  std::optional<std::string> id_;
  std::optional<Seconds> timeout_;
  std::optional<int64_t> asked_tokens_;
  TokenIds prompt_;
  GenerateOptions options_;
  bool is_cut_by_the_model_ = false;  // whether its longest context leaves less room than is wanted
  TokenIds made_;
};

}  // namespace troupe::server
