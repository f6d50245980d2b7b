#include "text/tokenizer/added_tokens.hpp"

#include <algorithm>

#include "text/tokenizer/regex.hpp"

namespace troupe::core::tokenization {
namespace {

// Gemma's vocabulary adds these for the sake of web pages. Its <s> is left out: to others, that
// begins a text.
constexpr std::string_view kHtmlElements[] = {
    "a",      "b",     "bbox", "blockquote", "body",   "caption", "code", "div",   "em",
    "footer", "h1",    "h2",   "h3",         "h4",     "h5",      "h6",   "html",  "i",
    "iframe", "img",   "li",   "span",       "strong", "sub",     "sup",  "table", "tbody",
    "td",     "tfoot", "th",   "thead",      "tr",     "u",       "ul"};

bool is_html_tag(std::string_view tag) {
  tag.remove_prefix(tag.starts_with("</") ? 2 : 1);
  tag.remove_suffix(1);
  return std::ranges::find(kHtmlElements, tag) != std::end(kHtmlElements);
}

bool is_word_character(std::string_view character) {
  static const Regex pattern("[" + std::string(kWordCharacters) + "]");
  bool matches = false;
  pattern.partition(character, [&](std::string_view, bool is_match) { matches = is_match; });
  return matches;
}

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(last_character(before))) ||
         (!after.empty() && is_word_character(first_character(after)));
}

}  // namespace

// Publishers leave "special" off what they want decoding to show, such as <think>, <tool_call> and
// DeepSeek's <｜User｜>. What tells these from added words and runs of spaces is their brackets.
bool is_control(const AddedToken& token) {
  const std::string_view text = token.text;
  if (token.is_special || (text.starts_with('[') && text.ends_with(']'))) return true;
  return text.starts_with('<') && text.ends_with('>') && !is_html_tag(text);
}

void AddedTokenFinder::add(AddedToken token, bool is_control) {
  if (token.text.empty()) return;
  if (is_control) controls_.insert(token.id);
  first_bytes_.set(static_cast<uint8_t>(token.text[0]));
  trie_.add(token.text, static_cast<int32_t>(tokens_.size()));
  tokens_.push_back(std::move(token));
}

size_t AddedTokenFinder::count_control_tokens(const Passage& passage) const {
  size_t count = 0;
  for (size_t at = 0; at < passage.text.size(); ++at) {
    if (!first_bytes_[static_cast<uint8_t>(passage.text[at])]) continue;
    trie_.for_each_prefix(passage.text.substr(at), [&](int32_t index, size_t size) {
      if (controls_.contains(tokens_[index].id) && passage.part(at, size).is_trusted()) ++count;
    });
  }
  return count;
}

void AddedTokenFinder::split(const Passage& passage, FunctionRef<void(TokenId)> on_token,
                             FunctionRef<void(const Passage&)> on_text) const {
  const std::string_view text = passage.text;
  size_t given = 0;
  for (size_t at = 0; at < text.size();) {
    const AddedToken* token =
        first_bytes_[static_cast<uint8_t>(text[at])] ? longest_at(passage, at) : nullptr;
    if (token == nullptr) {
      ++at;
      continue;
    }
    const size_t start = std::exchange(at, at + token->text.size());
    if (token->is_whole_word && touches_word(text.substr(0, start), text.substr(at))) continue;

    // A token of white space may start among the spaces that the one before it swallowed.
    const std::string_view before = text.substr(given, std::max(start, given) - given);
    const size_t kept = before.size() - trailing_spaces(before, token->spaces_before);
    if (kept > 0) on_text(passage.part(given, kept));
    on_token(token->id);
    given = std::max(given, at);
    given += leading_spaces(text.substr(given), token->spaces_after);
  }
  if (given < text.size()) on_text(passage.part(given, text.size() - given));
}

const AddedToken* AddedTokenFinder::longest_at(const Passage& passage, size_t start) const {
  const AddedToken* longest = nullptr;
  trie_.for_each_prefix(passage.text.substr(start), [&](int32_t index, size_t size) {
    const AddedToken& token = tokens_[index];
    if (!controls_.contains(token.id) || passage.part(start, size).is_trusted()) longest = &token;
  });
  return longest;
}

}  // namespace troupe::core::tokenization
