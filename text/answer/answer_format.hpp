#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "text/answer/syntax.hpp"
#include "text/chat_template.hpp"
#include "text/grammar/grammar.hpp"

namespace troupe::core {

namespace answer {
class BlockReader;
}

// How the answer to one prompt will mark its reasoning and its calls. Copies are cheap.
class AnswerFormat {
 public:
  // All of the answer is text.
  static AnswerFormat plain();
  // `prompt` is what the template rendered. `tools` are as in a chat request; with null or none, no
  // call is looked for. Throws InputError if the prompt leaves a tool out, or if the template's
  // calls cannot be read.
  static AnswerFormat of(const ChatTemplate& chat, std::string_view prompt, const Json& tools);
  static AnswerFormat of(std::string_view source, std::string_view prompt, const Json& tools);

  bool has_reasoning() const { return !reasoning_->signs.empty(); }
  bool has_calls() const { return !schemas_->empty(); }
  // Whether this control token means something in the answer.
  bool uses(std::string_view token) const;

  // Answers that may think first, and then are calls to these tools, or to any if none is named.
  // A tool that was not offered, or whose schema cannot be enforced, is an InputError.
  Grammar grammar_of_calls(const std::vector<std::string>& names, bool allows_several) const;
  // Answers that may think first, and then have this text.
  Grammar grammar_of_content(const Grammar& content) const;

 private:
  friend class answer::BlockReader;

  // What the end of the prompt has done to the block of reasoning.
  enum class Thinking { kLeftToModel, kOpened, kClosed };
  // Of each tool's parameters, by its name.
  using Schemas = std::map<std::string, Json, std::less<>>;

  AnswerFormat() = default;

  Grammar grammar_of_reasoning() const;

  const answer::ReasoningSyntax* reasoning_ = nullptr;
  const answer::CallSyntax* calls_ = nullptr;
  Thinking thinking_ = Thinking::kLeftToModel;
  std::shared_ptr<const Schemas> schemas_;
};

}  // namespace troupe::core
