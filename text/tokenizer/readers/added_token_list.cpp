#include "text/tokenizer/readers/added_token_list.hpp"

namespace troupe::core::tokenization {

AddedToken read_added_token(JsonValue token, bool is_special) {
  if (token.is_string())
    return {.text = std::string(token.string()),
            .is_special = is_special,
            .is_normalized = !is_special};
  const auto spaces = [&](std::string_view flag) {
    return token.flag(flag, false) ? Spaces::kUnicode : Spaces::kNone;
  };
  is_special = is_special || token.flag("special", false);
  return {.text = std::string(token["content"].string()),
          .is_special = is_special,
          .is_normalized = token.flag("normalized", !is_special),
          .is_whole_word = token.flag("single_word", false),
          .spaces_before = spaces("lstrip"),
          .spaces_after = spaces("rstrip")};
}

void AddedTokenList::add(AddedToken token) {
  if (token.text.empty()) return;
  check_token(token.text);
  if (AddedToken* known = find(token.text)) {
    token.id = known->id;
    token.is_special |= known->is_special;
    *known = std::move(token);
    return;
  }
  const std::optional<TokenId> id = parts_.vocabulary->find(token.text);
  token.id = id ? *id : checked_id(next_id_++);
  indices_[token.text] = parts_.added_tokens.size();
  parts_.added_tokens.push_back(std::move(token));
}

AddedToken* AddedTokenList::find(std::string_view text) {
  const auto found = indices_.find(text);
  return found == indices_.end() ? nullptr : &parts_.added_tokens[found->second];
}

}  // namespace troupe::core::tokenization
