#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/passage.hpp"
#include "text/tokenizer/trie.hpp"
#include "text/tokenizer/vocabulary.hpp"

namespace troupe::core::tokenization {

// A token that is looked for in the text as a whole, before that is split into words.
struct AddedToken {
  std::string text;
  TokenId id = 0;
  bool is_special = false;
  bool is_normalized = false;  // looked for after normalizing, rather than before
  bool is_whole_word = false;
  // The white space that it swallows.
  Spaces spaces_before = Spaces::kNone;
  Spaces spaces_after = Spaces::kNone;
};

// Whether a token gives a prompt structure, so that only a template may write it.
bool is_control(const AddedToken& token);

class AddedTokenFinder {
 public:
  void add(AddedToken token, bool is_control);

  // How many of them the trusted text spells, with those that overlap.
  size_t count_control_tokens(const Passage& passage) const;

  // Gives, in order, the tokens and the text between them. Of tokens that overlap, the leftmost and
  // then the longest counts. A control token counts only where all of it is trusted.
  void split(const Passage& passage, FunctionRef<void(TokenId)> on_token,
             FunctionRef<void(const Passage&)> on_text) const;

 private:
  const AddedToken* longest_at(const Passage& passage, size_t start) const;

  std::vector<AddedToken> tokens_;
  TokenSet controls_;
  Trie trie_;  // of indices into tokens_
  std::bitset<256> first_bytes_;
};

}  // namespace troupe::core::tokenization
