#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/answer/answer_format.hpp"
#include "text/answer/arguments_reader.hpp"
#include "text/answer/piece_writer.hpp"
#include "text/answer/unread_text.hpp"

namespace troupe::core::answer {

// Divides an answer's characters into blocks of text, of reasoning and of calls.
class BlockReader {
 public:
  BlockReader(AnswerFormat format, const std::vector<std::string>& stop_strings);

  std::vector<AnswerPiece> read(std::string_view text);
  std::vector<AnswerPiece> finish();

  const AnswerFormat& format() const { return format_; }
  const StopFinder& stops() const { return writer_.stops(); }
  bool is_in_reasoning() const { return place_ == Place::kReasoning; }
  bool is_in_call() const { return place_ >= Place::kCallHead; }
  bool has_malformed_call() const { return has_malformed_call_; }

 private:
  enum class Place {
    kStart,
    kBetweenBlocks,
    kAfterCall,
    kText,
    kReasoning,
    kCallHead,
    kCallObject,  // one that does not begin with its name, and so is read whole
    kCallArguments,
  };

  void advance();
  void step_between_blocks();
  void step_in_text();
  void step_in_reasoning();
  void step_in_call_head();
  void step_in_call_object();
  void step_in_call_arguments();

  bool try_opening(const Pattern& opening, bool is_bare);
  void begin_call(std::string_view name);
  void end_call();
  void end_block(Place next);
  void fall_back_to_text();
  bool may_be_text() const;

  AnswerFormat format_;
  UnreadText unread_;
  PieceWriter writer_;
  Place place_ = Place::kStart;
  std::string doubtful_;  // what has been read, and is text unless a block proves to begin with it
  bool is_opening_bare_ = false;
  std::unique_ptr<ArgumentsReader> arguments_reader_;
  std::string json_;  // all that it has given
  bool has_malformed_call_ = false;
};

}  // namespace troupe::core::answer
