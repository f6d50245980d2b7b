#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "text/marked_text.hpp"
#include "text/tokenizer/tokenizer.hpp"

namespace troupe::core {

// Of a model's named templates, transformers picks only these by itself.
struct ChatTemplateSources {
  std::string usual;
  std::optional<std::string> for_tools;
};

// From a GGUF's metadata, or from the files in the folder that has the model's tokenizer.
ChatTemplateSources read_chat_templates(const std::filesystem::path& model);

// Turns a chat into a prompt, as transformers' apply_chat_template does. Many threads may use one.
class ChatTemplate {
 public:
  ChatTemplate(const ChatTemplateSources& sources, NamedTokens tokens);

  // `json` is the body of a chat request, and none of its text is trusted in the result.
  MarkedText render(std::string_view json) const;
  // The template that a request with tools, or one without, is rendered by.
  std::string_view source(bool has_tools) const;

 private:
  struct Parsed;

  std::shared_ptr<const Parsed> usual_;
  std::shared_ptr<const Parsed> for_tools_;
};

}  // namespace troupe::core
