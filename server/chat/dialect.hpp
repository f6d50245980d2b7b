#pragma once

#include <memory>
#include <string>

#include "server/chat/choice.hpp"
#include "server/chat/text_request.hpp"

namespace troupe::server {

// How one API spells a request and its answer. An object serves one request.
class Dialect {
 public:
  explicit Dialect(TextRequest request) : request_(std::move(request)) {}
  virtual ~Dialect() = default;

  const TextRequest& request() const { return request_; }

  virtual Json whole_answer(Choices choices) = 0;

  // These give a stream's events. The block and the token that they speak of are a choice's last.
  virtual std::string on_start(Choices choices) = 0;
  virtual std::string on_block_start(const Choice&) { return ""; }
  virtual std::string on_text(const Choice& choice, const std::string& text) = 0;
  virtual std::string on_block_end(const Choice&) { return ""; }
  virtual std::string after_token(const Choice&) { return ""; }
  virtual std::string on_choice_end(const Choice&) { return ""; }
  virtual std::string on_end(Choices choices) = 0;
  virtual std::string on_failure(const Refusal& refusal) = 0;

 protected:
  // A prompt counts once, however many choices it has.
  struct Usage {
    int64_t prompt = 0;
    int64_t cached = 0;
    int64_t made = 0;
    int64_t reasoning = 0;
  };

  Usage usage_of(Choices choices) const;

  const TextRequest request_;
};

std::unique_ptr<Dialect> read_chat_completion(const JsonObject& body, const LanguageModel& model);
std::unique_ptr<Dialect> read_completion(const JsonObject& body, const LanguageModel& model);
std::unique_ptr<Dialect> read_response(const JsonObject& body, const LanguageModel& model);
std::unique_ptr<Dialect> read_message(const JsonObject& body, const LanguageModel& model);
Json count_message_tokens(const JsonObject& body, const LanguageModel& model);

// Letters and digits.
std::string random_id(size_t length = 24);
int64_t unix_seconds();
// With a line for its name, as the newer APIs have them.
std::string named_event(const std::string& type, const Json& members);

}  // namespace troupe::server
