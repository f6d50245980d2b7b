#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "troupe/generator.hpp"

namespace troupe::server {

// A stretch of an answer.
struct Block {
  enum class Kind { kText, kReasoning, kCall };

  Kind kind;
  std::string text;  // a call's arguments
  std::string tool;
  std::string id;
};

struct Ending {
  enum class Reason { kEndToken, kStopString, kCalls, kLength };

  Reason reason;
  std::string stop_string;
};

// One answer, as far as it has come.
struct Choice {
  size_t index = 0;
  std::vector<Block> blocks;
  std::vector<Token> prompt_tokens;  // from the second on, if they are scored
  std::vector<Token> tokens;
  int64_t reasoning_tokens = 0;
  int64_t calls = 0;
  std::optional<Ending> ending;

  std::string joined(Block::Kind kind) const {
    std::string text;
    for (const Block& block : blocks)
      if (block.kind == kind) text += block.text;
    return text;
  }
};

using Choices = std::span<const Choice>;

}  // namespace troupe::server
