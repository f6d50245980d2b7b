#pragma once

#include "text/answer/arguments_reader.hpp"

namespace troupe::core::answer {

// Passes on a JSON object as it is written, from its first brace to its last.
class JsonArguments final : public ArgumentsReader {
 public:
  std::string step(UnreadText& text) override;
  bool is_over() const override { return is_over_; }

  bool is_in_string() const { return is_in_string_; }

 private:
  std::string step_in_string(std::string_view character);

  int depth_ = 0;
  bool is_in_string_ = false;
  bool follows_backslash_ = false;
  bool is_over_ = false;
};

}  // namespace troupe::core::answer
