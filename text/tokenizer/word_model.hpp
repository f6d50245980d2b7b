#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/vocabulary.hpp"

namespace troupe::core::tokenization {

// Positions in a word have 32 bits.
constexpr size_t kLongestWord = size_t{1} << 30;

// Cuts a word into tokens: what tokenizer.json calls the model.
class WordModel {
 public:
  virtual ~WordModel() = default;

  // Appends the ids of a word that is not empty. It does without the barred tokens where it can.
  virtual void encode(std::string_view word, const TokenSet& barred, TokenIds& ids) const = 0;

  // A start of the word that can be encoded without the rest, and the rest without it.
  virtual std::string_view first_part(std::string_view word) const { return word; }
};

using SharedVocabulary = std::shared_ptr<const Vocabulary>;

struct BpeOptions {
  // A character that is no token becomes its bytes' tokens, or else the unknown one, or nothing.
  bool falls_back_on_bytes = false;
  std::optional<TokenId> unknown;
  bool fuses_unknowns = false;
  // A word that is a token stays whole, even if no merges lead to it.
  bool takes_whole_words = false;
};

struct MergeRule {
  std::string_view left;
  std::string_view right;
};

// From the two tokens with a space between them.
MergeRule parse_merge_rule(std::string_view text);

// Byte-pair encoding in which the earliest rule applies first.
std::unique_ptr<WordModel> bpe_by_rules(SharedVocabulary vocabulary,
                                        std::span<const MergeRule> rules,
                                        const BpeOptions& options);
// SentencePiece's own: any neighbours that spell a token merge, the best score first.
std::unique_ptr<WordModel> bpe_by_scores(SharedVocabulary vocabulary, std::vector<float> scores,
                                         const BpeOptions& options);

// The tokens whose scores have the highest sum.
std::unique_ptr<WordModel> unigram(SharedVocabulary vocabulary, std::vector<double> scores,
                                   std::optional<TokenId> unknown, bool falls_back_on_bytes);

// Always the longest token. Those after a word's first start with `prefix`.
std::unique_ptr<WordModel> word_piece(const Vocabulary& vocabulary, std::string_view prefix,
                                      TokenId unknown, int64_t most_characters);

}  // namespace troupe::core::tokenization
