#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "troupe/tokenizer.hpp"

namespace troupe {
namespace core {
class ChatTemplate;
}

// Turns a chat into a prompt, as transformers' apply_chat_template does. Many threads may use one.
class ChatTemplate {
 public:
  // That of a model, named as for Tokenizer::load(). It may use the tokenizer's special tokens.
  static ChatTemplate load(const std::filesystem::path& model, const Tokenizer& tokenizer);

  // `request` is the JSON body of a chat request: "messages" and perhaps "tools", "documents",
  // "chat_template_kwargs", "reasoning_effort", "add_generation_prompt" or
  // "continue_final_message". None of its text is trusted in the result, which is to be encoded
  // without special tokens.
  std::vector<TextPiece> render(std::string_view request) const;

 private:
  explicit ChatTemplate(std::shared_ptr<const core::ChatTemplate> inner)
      : template_(std::move(inner)) {}

  std::shared_ptr<const core::ChatTemplate> template_;
};

}  // namespace troupe
