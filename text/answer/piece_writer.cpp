#include "text/answer/piece_writer.hpp"

#include "text/answer/unread_text.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::answer {

using Kind = AnswerPiece::Kind;

void PieceWriter::write_text(std::string_view text) {
  const std::string passed = stops_.push(text);
  if (calls_may_follow_text_)
    add_trimmed(Kind::kText, passed);
  else
    add(Kind::kText, passed);
  if (stops_.found()) end_in_text();
}

void PieceWriter::write_reasoning(std::string_view character) {
  if (is_block_empty_ && is_white_space(character)) return;
  add_trimmed(Kind::kReasoning, character);
}

void PieceWriter::begin_call(std::string_view name) {
  pieces_.push_back({Kind::kCallBegins, std::string(name)});
}

void PieceWriter::write_arguments(std::string_view json) {
  add(Kind::kCallArguments, json);
}

void PieceWriter::end_block() {
  add_trimmed(Kind::kText, stops_.release());
  white_space_.clear();
  is_block_empty_ = true;
}

void PieceWriter::end_in_text() {
  add(Kind::kText, std::exchange(white_space_, "") + stops_.release());
}

void PieceWriter::add_trimmed(Kind kind, std::string_view text) {
  const size_t end =
      text.size() - tokenization::trailing_spaces(text, tokenization::Spaces::kAscii);
  if (end > 0) add(kind, std::exchange(white_space_, "").append(text.substr(0, end)));
  white_space_ += text.substr(end);
}

void PieceWriter::add(Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (pieces_.empty() || pieces_.back().kind != kind) pieces_.push_back({kind, ""});
  pieces_.back().text += text;
  is_block_empty_ = false;
}

}  // namespace troupe::core::answer
