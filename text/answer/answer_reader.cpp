#include "text/answer/answer_reader.hpp"

#include <utility>

namespace troupe::core {

AnswerReader::AnswerReader(const Tokenizer& tokenizer, AnswerFormat format,
                           const std::vector<std::string>& stop_strings,
                           std::span<const int64_t> context)
    : tokenizer_(tokenizer),
      decoder_(tokenizer, SpecialTokens::kShown, context),
      blocks_(std::move(format), stop_strings) {}

std::vector<AnswerPiece> AnswerReader::read(int64_t token) {
  if (is_left_out(token)) return {};
  return blocks_.read(decoder_.push(token));
}

std::vector<AnswerPiece> AnswerReader::finish() {
  std::vector<AnswerPiece> pieces = blocks_.read(decoder_.finish());
  for (AnswerPiece& piece : blocks_.finish()) pieces.push_back(std::move(piece));
  return pieces;
}

bool AnswerReader::is_left_out(int64_t token) const {
  if (!tokenizer_.is_control(token)) return false;
  const AnswerFormat& format = blocks_.format();
  const std::string spelling = tokenizer_.bytes_of(token);
  if (format.uses(spelling)) return false;

  const bool is_in_text = !blocks_.is_in_call() && !blocks_.is_in_reasoning();
  if (is_in_text && blocks_.stops().looks_for(spelling)) return false;
  // A tag such as <think> is not special, and may be what a completion or an argument is about.
  const bool shows_tags = blocks_.is_in_call() || (!format.has_reasoning() && !format.has_calls());
  return tokenizer_.is_special(token) || !shows_tags;
}

}  // namespace troupe::core
