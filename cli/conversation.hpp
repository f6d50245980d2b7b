#pragma once

#include "base/json.hpp"
#include "troupe/troupe.hpp"

namespace troupe::cli {

// The turns of a chat, as far back as they fit the context.
class Conversation {
 public:
  // Reads no weight, so what the model's files lack is found before those are loaded.
  Conversation(const std::filesystem::path& model, const std::optional<std::string>& system);

  // Writes the reply as it comes. What there is of it is remembered, however it ends.
  void answer(const std::string& question, const Generator& generator, GenerateOptions options,
              std::optional<int64_t> max_tokens);

 private:
  TokenIds prompt_for(const core::Json& messages) const;

  Tokenizer tokenizer_;
  ChatTemplate template_;
  core::Json messages_ = core::Json::array();
  int64_t opening_ = 0;  // so many of them are never forgotten
};

}  // namespace troupe::cli
