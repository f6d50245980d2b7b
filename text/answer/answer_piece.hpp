#pragma once

#include <string>

namespace troupe::core {

struct AnswerPiece {
  enum class Kind {
    kText,
    kReasoning,
    kCallBegins,     // the text is the tool's name
    kCallArguments,  // the text is a piece of the latest call's arguments, which are JSON
  };

  Kind kind = Kind::kText;
  std::string text;  // whole characters, and at least one

  bool operator==(const AnswerPiece&) const = default;
};

}  // namespace troupe::core
