#include <algorithm>

#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/trie.hpp"
#include "text/tokenizer/word_model.hpp"

namespace troupe::core::tokenization {
namespace {

class WordPiece final : public WordModel {
 public:
  WordPiece(const Vocabulary& vocabulary, std::string_view prefix, TokenId unknown,
            int64_t most_characters)
      : unknown_(unknown), most_characters_(most_characters) {
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      const std::string_view token = vocabulary.token(id).value_or("");
      first_pieces_.add(token, id);
      if (token.starts_with(prefix)) later_pieces_.add(token.substr(prefix.size()), id);
    }
  }

  void encode(std::string_view word, const TokenSet& barred, TokenIds& ids) const override {
    const size_t count_before = ids.size();
    const int64_t characters = std::ssize(word) - std::ranges::count_if(word, continues_character);
    if (characters <= most_characters_ && append_pieces(word, barred, ids)) return;
    ids.resize(count_before);
    ids.push_back(unknown_);
  }

 private:
  // Says whether they spell the whole word.
  bool append_pieces(std::string_view word, const TokenSet& barred, TokenIds& ids) const {
    for (const Trie* pieces = &first_pieces_; !word.empty(); pieces = &later_pieces_) {
      TokenId longest = 0;
      size_t longest_size = 0;
      pieces->for_each_prefix(word, [&](TokenId id, size_t size) {
        if (barred.contains(id)) return;
        longest = id;
        longest_size = size;
      });
      if (longest_size == 0) return false;
      ids.push_back(longest);
      word.remove_prefix(longest_size);
    }
    return true;
  }

  TokenId unknown_;
  int64_t most_characters_;
  Trie first_pieces_;
  Trie later_pieces_;
};

}  // namespace

std::unique_ptr<WordModel> word_piece(const Vocabulary& vocabulary, std::string_view prefix,
                                      TokenId unknown, int64_t most_characters) {
  return std::make_unique<WordPiece>(vocabulary, prefix, unknown, most_characters);
}

}  // namespace troupe::core::tokenization
