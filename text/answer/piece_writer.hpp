#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/answer/answer_piece.hpp"
#include "text/answer/stop_finder.hpp"

namespace troupe::core::answer {

// Makes pieces of what the blocks hold. It ends the text at a stop string, and keeps back white
// space until that proves to be inside a block.
class PieceWriter {
 public:
  PieceWriter(const std::vector<std::string>& stop_strings, bool calls_may_follow_text)
      : stops_(stop_strings), calls_may_follow_text_(calls_may_follow_text) {}

  void write_text(std::string_view text);
  void write_reasoning(std::string_view character);
  void begin_call(std::string_view name);
  void write_arguments(std::string_view json);
  void end_block();
  // The answer ends in its text, so white space there is part of it.
  void end_in_text();

  std::vector<AnswerPiece> take_pieces() { return std::exchange(pieces_, {}); }
  const StopFinder& stops() const { return stops_; }

 private:
  void add_trimmed(AnswerPiece::Kind kind, std::string_view text);
  void add(AnswerPiece::Kind kind, std::string_view text);

  StopFinder stops_;
  bool calls_may_follow_text_;
  bool is_block_empty_ = true;
  std::string white_space_;
  std::vector<AnswerPiece> pieces_;
};

}  // namespace troupe::core::answer
