#pragma once

#include <deque>

#include "server/chat/dialect.hpp"
#include "server/chat/sequences.hpp"
#include "server/http/http.hpp"

namespace troupe::server {

// Gathers a request's choices as they are generated, and has its dialect spell them.
class TextReply {
 public:
  TextReply(std::unique_ptr<Dialect> dialect, const Generator& generator, const Deadline& deadline,
            Metrics& metrics, Sequences::InTurn in_turn);

  Dialect& dialect() { return *dialect_; }

  Json whole();
  // As HttpReply::stream, but it throws.
  std::optional<std::string> stream(const HttpReply::Send& send);

 private:
  // These give the events, if it is a stream.
  std::string add(const Sequences::Progress& progress);
  std::string add(Choice& choice, const core::AnswerPiece& piece);
  std::string end_block(const Choice& choice);

  const std::unique_ptr<Dialect> dialect_;
  const bool streams_;
  std::vector<Choice> choices_;
  std::deque<Sequences::Progress> unsent_;
  bool has_started_ = false;
  Sequences sequences_;
};

}  // namespace troupe::server
