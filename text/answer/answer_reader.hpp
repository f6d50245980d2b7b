#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "text/answer/answer_format.hpp"
#include "text/answer/answer_piece.hpp"
#include "text/answer/block_reader.hpp"
#include "text/tokenizer/stream_decoder.hpp"

namespace troupe::core {

// Reads one answer as its tokens come. The pieces add up to the same however tokens divide it.
class AnswerReader {
 public:
  // Stop strings apply to the text, not to reasoning or calls. Give the prompt as `context` where
  // the answer continues its text, so that a first space is kept.
  AnswerReader(const Tokenizer& tokenizer, AnswerFormat format,
               const std::vector<std::string>& stop_strings, std::span<const int64_t> context = {});

  // What is certain with this token, which may be nothing.
  std::vector<AnswerPiece> read(int64_t token);
  // What was held back. It may yet complete a stop string.
  std::vector<AnswerPiece> finish();

  // The one that has ended the answer, or null. Nothing more is read after it.
  const std::string* stop_string() const { return blocks_.stops().found(); }
  // After finish(): whether the answer was cut off inside a call.
  bool ends_inside_call() const { return blocks_.is_in_call(); }
  // Whether the model ended a call whose arguments are no JSON object. They come as it wrote them.
  bool has_malformed_call() const { return blocks_.has_malformed_call(); }

 private:
  bool is_left_out(int64_t token) const;

  Tokenizer tokenizer_;
  StreamDecoder decoder_;
  answer::BlockReader blocks_;
};

}  // namespace troupe::core
