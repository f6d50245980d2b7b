#include "text/tokenizer/decoding.hpp"

#include "base/error.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::tokenization {
namespace {

constexpr std::pair<std::string_view, std::string_view> kCleanUps[] = {
    {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
    {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
    {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};

}  // namespace

Decoding::Rewrite replace_in_tokens(std::string from, std::string to) {
  // A chain of others could make a token as long as it likes.
  if (from.empty() || to.size() > from.size())
    throw ModelError("a decoder that replaces a string by a longer one is not supported");
  return [from = std::move(from), to = std::move(to)](std::string_view token, bool) {
    return replaced(token, from, to);
  };
}

Decoding::Rewrite restore_spaces(std::string replacement, bool was_prefixed) {
  return
      [replacement = std::move(replacement), was_prefixed](std::string_view token, bool is_first) {
        return replaced(token, replacement, is_first && was_prefixed ? "" : " ");
      };
}

Decoding::Rewrite join_with_spaces() {
  return [](std::string_view token, bool is_first) {
    return (is_first ? "" : " ") + std::string(token);
  };
}

Decoding::Rewrite join_word_pieces(std::string prefix, bool cleans_up) {
  return [prefix = std::move(prefix), cleans_up](std::string_view token, bool is_first) {
    std::string text(token);
    if (!is_first) text = token.starts_with(prefix) ? text.substr(prefix.size()) : " " + text;
    if (cleans_up)
      for (const auto& [from, to] : kCleanUps) text = replaced(text, from, to);
    return text;
  };
}

}  // namespace troupe::core::tokenization
