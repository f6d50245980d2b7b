#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "text/tokenizer/byte_fallback.hpp"
#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/trie.hpp"
#include "text/tokenizer/word_model.hpp"

namespace troupe::core::tokenization {
namespace {

class Unigram final : public WordModel {
 public:
  Unigram(SharedVocabulary vocabulary, std::vector<double> scores, std::optional<TokenId> unknown,
          bool falls_back_on_bytes)
      : vocabulary_(std::move(vocabulary)),
        scores_(std::move(scores)),
        unknown_(unknown),
        bytes_(falls_back_on_bytes ? ByteFallback(*vocabulary_) : ByteFallback()) {
    if (scores_.empty()) throw ModelError("its vocabulary is empty");
    if (unknown >= vocabulary_->size()) throw ModelError("its unk_id {} is no token", *unknown);
    constexpr double kUnknownPenalty = 10;
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    for (TokenId id = 0; id < vocabulary_->size(); ++id) trie_.add(*vocabulary_->token(id), id);
  }

  void encode(std::string_view word, const TokenSet& barred, TokenIds& ids) const override {
    const std::vector<Path> paths = best_paths(word, barred);
    const size_t count_before = ids.size();
    for (size_t end = word.size(); end > 0;) {
      const TokenId id = paths[end].last_id;
      size_t start = paths[end].last_start;
      if (id == unknown_) {
        while (start > 0 && paths[start].last_id == id) start = paths[start].last_start;
        append_unknown_backwards(word.substr(start, end - start), ids);
      } else {
        ids.push_back(id);
      }
      end = start;
    }
    std::reverse(ids.begin() + count_before, ids.end());
  }

 private:
  static constexpr TokenId kNotReached = -1;

  struct Path {
    double score = 0;
    uint32_t last_start = 0;
    TokenId last_id = kNotReached;
  };

  // Viterbi's algorithm: for each size, the best way to spell so many of the word's first bytes.
  std::vector<Path> best_paths(std::string_view word, const TokenSet& barred) const {
    std::vector<Path> paths(word.size() + 1);
    for_each_character(word, [&](std::string_view character) {
      const auto start = static_cast<uint32_t>(character.data() - word.data());
      const auto offer = [&](TokenId id, size_t size, double score) {
        const Path path{paths[start].score + score, start, id};
        Path& best = paths[start + size];
        if (best.last_id == kNotReached || path.score > best.score) best = path;
      };
      bool is_known = false;
      trie_.for_each_prefix(word.substr(start), [&](TokenId id, size_t size) {
        if (size > character.size() && barred.contains(id)) return;
        is_known |= size == character.size();
        offer(id, size, scores_[id]);
      });
      if (is_known) return;
      if (!unknown_) throw InputError("the tokenizer has no token for {}", printable(character));
      offer(*unknown_, character.size(), unknown_score_);
    });
    return paths;
  }

  void append_unknown_backwards(std::string_view text, TokenIds& ids) const {
    const bool is_its_name = vocabulary_->token(*unknown_) == text;
    if (is_its_name || !bytes_.can_spell(text)) return ids.push_back(*unknown_);
    for (const char byte : std::views::reverse(text)) ids.push_back(bytes_.id_of(byte));
  }

  SharedVocabulary vocabulary_;
  std::vector<double> scores_;
  std::optional<TokenId> unknown_;
  double unknown_score_ = 0;
  ByteFallback bytes_;
  Trie trie_;
};

}  // namespace

std::unique_ptr<WordModel> unigram(SharedVocabulary vocabulary, std::vector<double> scores,
                                   std::optional<TokenId> unknown, bool falls_back_on_bytes) {
  return std::make_unique<Unigram>(std::move(vocabulary), std::move(scores), unknown,
                                   falls_back_on_bytes);
}

}  // namespace troupe::core::tokenization
