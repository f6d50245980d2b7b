#pragma once

#include <exception>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "text/chat_template.hpp"
#include "text/grammar/token_mask.hpp"
#include "troupe/generator.hpp"

namespace troupe::server {

// What a decoder's files say about text. A decoder that lacks one of them is served all the same,
// and only the requests that need it are refused, with the reason.
class LanguageModel {
 public:
  LanguageModel(std::string name, const std::filesystem::path& model_file, TokenIds stop_ids);

  const std::string& name() const { return name_; }
  bool has_tokenizer() const { return tokenizer_.value.has_value(); }
  bool has_chat_template() const { return chat_template_.value.has_value(); }

  const core::Tokenizer& tokenizer() const { return tokenizer_.get(); }
  const core::ChatTemplate& chat_template() const { return chat_template_.get(); }
  // For what a request leaves out.
  const GenerateOptions& usual_options() const { return usual_options_.get(); }
  // Built when it is first asked for.
  std::shared_ptr<const core::TokenTrie> token_trie() const;

 private:
  template <class T>
  struct Attempt {
    template <class Load>
    explicit Attempt(const Load& load) {
      try {
        value.emplace(load());
      } catch (const std::runtime_error& error) {
        failure = error.what();
      }
    }

    const T& get() const {
      if (!value) refuse(failure);
      return *value;
    }

    std::optional<T> value;
    std::string failure;
  };

  [[noreturn]] static void refuse(const std::string& reason);

  const std::string name_;
  const Attempt<core::Tokenizer> tokenizer_;
  const Attempt<core::ChatTemplate> chat_template_;
  const Attempt<GenerateOptions> usual_options_;
  mutable std::once_flag has_trie_;
  mutable std::shared_ptr<const core::TokenTrie> trie_;
};

}  // namespace troupe::server
