#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "text/answer/arguments_reader.hpp"
#include "text/answer/pattern.hpp"

// How the families of models mark the blocks of an answer. Patterns say what is read, which is more
// than a template would write.
namespace troupe::core::answer {

// A chat template whose source has all of these is of that syntax.
using Signs = std::vector<std::string_view>;

struct ReasoningSyntax {
  Signs signs;
  std::string_view start;  // as a template writes them
  std::string_view end;
  std::string_view after_end;
  std::string_view before_text;
  Pattern opening;
  Pattern closing;
  Pattern text_boundary;  // where the text has wrapping of its own
};

// What a model is made to write around its calls.
struct CallSpelling {
  std::string_view before_calls;
  std::string_view before_name;
  std::string_view after_name;
  std::string_view after_arguments;
  std::optional<std::string_view> between_calls;  // none, if an answer has only one
  std::string_view after_calls;
};

struct CallSyntax {
  Signs signs;
  Pattern opening;
  Pattern bare_opening;  // too ordinary to count in the middle of a text
  Pattern head;          // from the opening to the arguments. Its group is the tool's name
  std::unique_ptr<ArgumentsReader> (*arguments)(const Json& schema) = json_arguments;
  Pattern closing;            // each thing that may follow the arguments
  bool is_an_object = false;  // {"name": ..., "arguments": ...}, and maybe a list of them
  std::string_view quote;     // a control token that the arguments have around strings
  CallSpelling spelling;
};

// The first that fits a template counts. The last has no signs, and its patterns match nothing.
std::vector<ReasoningSyntax> reasoning_syntaxes();
std::vector<CallSyntax> call_syntaxes();

const ReasoningSyntax& reasoning_syntax_of(std::string_view source);
const CallSyntax& call_syntax_of(std::string_view source);

}  // namespace troupe::core::answer
