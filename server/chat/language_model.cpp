#include "server/chat/language_model.hpp"

#include "server/http/refusal.hpp"

namespace troupe::server {

LanguageModel::LanguageModel(std::string name, const std::filesystem::path& model_file,
                             TokenIds stop_ids)
    : name_(std::move(name)),
      tokenizer_([&] { return core::Tokenizer::load(model_file); }),
      chat_template_([&] {
        return core::ChatTemplate(core::read_chat_templates(model_file),
                                  tokenizer().named_tokens());
      }),
      usual_options_([&] {
        GenerateOptions options = read_sampling(model_file);
        options.stop_ids = stop_ids;
        return options;
      }) {}

std::shared_ptr<const core::TokenTrie> LanguageModel::token_trie() const {
  std::call_once(has_trie_, [&] { trie_ = std::make_shared<const core::TokenTrie>(tokenizer()); });
  return trie_;
}

void LanguageModel::refuse(const std::string& reason) {
  throw bad_request("{}", reason);
}

}  // namespace troupe::server
