#include "server/chat/text_reply.hpp"

namespace troupe::server {
namespace {

// Proxies and clients give up on a stream that stays silent for long.
constexpr Seconds kLongestSilence(5);

Block::Kind block_for(const core::AnswerPiece& piece) {
  if (piece.kind == core::AnswerPiece::Kind::kText) return Block::Kind::kText;
  return piece.kind == core::AnswerPiece::Kind::kReasoning ? Block::Kind::kReasoning
                                                           : Block::Kind::kCall;
}

}  // namespace

TextReply::TextReply(std::unique_ptr<Dialect> dialect, const Generator& generator,
                     const Deadline& deadline, Metrics& metrics, Sequences::InTurn in_turn)
    : dialect_(std::move(dialect)),
      streams_(dialect_->request().streams),
      choices_(dialect_->request().choice_count()),
      sequences_(dialect_->request(), generator, deadline, metrics, std::move(in_turn)) {
  for (size_t index = 0; index < choices_.size(); ++index) choices_[index].index = index;
}

Json TextReply::whole() {
  while (!sequences_.have_ended())
    for (const Sequences::Progress& progress : sequences_.take(kLongestSilence)) add(progress);
  return dialect_->whole_answer(choices_);
}

std::optional<std::string> TextReply::stream(const HttpReply::Send& send) {
  if (!std::exchange(has_started_, true) && !send(dialect_->on_start(choices_)))
    return std::nullopt;
  for (;;) {
    while (!unsent_.empty()) {
      const std::string events = add(unsent_.front());
      unsent_.pop_front();
      if (!events.empty() && !send(events)) return std::nullopt;
    }
    if (sequences_.have_ended()) return dialect_->on_end(choices_);
    std::ranges::move(sequences_.take(kLongestSilence), std::back_inserter(unsent_));
    if (unsent_.empty() && !sequences_.have_ended() && !send(": waiting\n\n")) return std::nullopt;
  }
}

std::string TextReply::add(const Sequences::Progress& progress) {
  Choice& choice = choices_[progress.choice];
  if (progress.token) {
    if (progress.token->position < std::ssize(dialect_->request().prompt_of(choice.index))) {
      choice.prompt_tokens.push_back(*progress.token);
      return "";
    }
    choice.tokens.push_back(*progress.token);
  }
  std::string events;
  for (const core::AnswerPiece& piece : progress.pieces) events += add(choice, piece);
  if (progress.token && !choice.blocks.empty() &&
      choice.blocks.back().kind == Block::Kind::kReasoning)
    ++choice.reasoning_tokens;
  choice.ending = progress.ending;
  if (!streams_) return "";
  if (!choice.ending) return events + dialect_->after_token(choice);
  events += end_block(choice);
  return events + dialect_->on_choice_end(choice);
}

std::string TextReply::add(Choice& choice, const core::AnswerPiece& piece) {
  // Mistral's templates take no other length.
  constexpr size_t kCallIdLength = 9;
  const bool begins_call = piece.kind == core::AnswerPiece::Kind::kCallBegins;
  std::string events;
  if (begins_call || choice.blocks.empty() || choice.blocks.back().kind != block_for(piece)) {
    events += end_block(choice);
    choice.blocks.push_back({.kind = block_for(piece),
                             .tool = begins_call ? piece.text : "",
                             .id = random_id(kCallIdLength)});
    choice.calls += static_cast<int>(begins_call);
    if (streams_) events += dialect_->on_block_start(choice);
  }
  if (begins_call) return events;
  choice.blocks.back().text += piece.text;
  return streams_ ? events + dialect_->on_text(choice, piece.text) : "";
}

std::string TextReply::end_block(const Choice& choice) {
  return streams_ && !choice.blocks.empty() ? dialect_->on_block_end(choice) : "";
}

}  // namespace troupe::server
