#include <array>
#include <bitset>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "text/tokenizer/byte_fallback.hpp"
#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/merging.hpp"
#include "text/tokenizer/pair_map.hpp"
#include "text/tokenizer/word_model.hpp"

namespace troupe::core::tokenization {
namespace {

// What both kinds of byte-pair encoding share: all but which neighbours merge.
class Bpe : public WordModel {
 public:
  Bpe(SharedVocabulary vocabulary, const BpeOptions& options)
      : vocabulary_(std::move(vocabulary)),
        options_(options),
        bytes_(options.falls_back_on_bytes ? ByteFallback(*vocabulary_) : ByteFallback()) {
    for (TokenId id = 0; id < vocabulary_->size(); ++id) {
      const std::string_view token = vocabulary_->token(id).value_or("");
      for (size_t at = token.find(kMetaspace, 1); at != token.npos;
           at = token.find(kMetaspace, at + 1))
        joins_metaspace_.set(static_cast<uint8_t>(token[at - 1]));
    }
    for (size_t code_point = 0; code_point < common_ids_.size(); ++code_point) {
      std::string character;
      append_code_point(character, static_cast<int32_t>(code_point));
      common_ids_[code_point] = vocabulary_->find(character);
    }
  }

  void encode(std::string_view word, const TokenSet& barred, TokenIds& ids) const final {
    if (options_.takes_whole_words) {
      const std::optional<TokenId> id = vocabulary_->find(word);
      if (id && !barred.contains(*id)) return ids.push_back(*id);
    }
    // Only a small one is worth keeping for the thread's life.
    thread_local Merger kept;
    Merger large;
    Merger& merger = word.size() <= kLongestToken ? kept : large;
    merger.clear();
    merge(word, barred, merger);

    const auto append = [&](TokenId id) { ids.push_back(id); };
    merger.for_each_symbol([&](const Symbol& symbol) {
      if (symbol.id != Symbol::kNoToken) return append(symbol.id);
      spell_unknown(word.substr(symbol.start, symbol.size), std::nullopt, append);
    });
  }

  // SentencePiece's vocabularies take a whole text as one word. But no merge crosses the place
  // before a space unless some token does, and short parts are much quicker.
  std::string_view first_part(std::string_view word) const final {
    if (!has_metaspace_ || options_.takes_whole_words) return word;
    size_t at = word.find(kMetaspace, 1);
    for (; at != word.npos; at = word.find(kMetaspace, at + 1)) {
      if (joins_metaspace_[static_cast<uint8_t>(word[at - 1])]) continue;
      if (id_of_character(last_character(word.substr(0, at)))) break;
    }
    return word.substr(0, at);
  }

 protected:
  virtual void merge(std::string_view word, const TokenSet& barred, Merger& merger) const = 0;

  // Calls append(id) for what stands for a character that is no token.
  template <class Append>
  void spell_unknown(std::string_view character, std::optional<TokenId> last,
                     const Append& append) const {
    if (bytes_.can_spell(character)) {
      for (const char byte : character) append(bytes_.id_of(byte));
    } else if (options_.unknown && !(options_.fuses_unknowns && last == options_.unknown)) {
      append(*options_.unknown);
    }
  }

  std::optional<TokenId> id_of_character(std::string_view character) const {
    const size_t code_point = code_point_of(character);
    return code_point < common_ids_.size() ? common_ids_[code_point] : vocabulary_->find(character);
  }

  const Vocabulary& vocabulary() const { return *vocabulary_; }

 private:
  SharedVocabulary vocabulary_;
  BpeOptions options_;
  ByteFallback bytes_;
  std::array<std::optional<TokenId>, 512> common_ids_;  // by code point, for all byte letters
  bool has_metaspace_ = vocabulary_->find(kMetaspace).has_value();
  std::bitset<256> joins_metaspace_;  // the bytes that come before one in some token
};

class BpeByRules final : public Bpe {
 public:
  BpeByRules(SharedVocabulary tokens, std::span<const MergeRule> rules, const BpeOptions& options)
      : Bpe(std::move(tokens), options) {
    // A float counts no further.
    constexpr size_t kMostRules = size_t{1} << 24;
    if (rules.size() > kMostRules) throw ModelError("it has over {} merges", kMostRules);
    merges_.reserve(rules.size());
    std::string joined;
    for (size_t rank = 0; rank < rules.size(); ++rank) {
      const auto& [left, right] = rules[rank];
      joined.assign(left).append(right);
      merges_.at(merged_id(left), merged_id(right)) = {static_cast<float>(rank), merged_id(joined)};
    }
  }

 private:
  TokenId merged_id(std::string_view token) const {
    const std::optional<TokenId> id = vocabulary().find(token);
    if (!id) throw ModelError("a merge has \"{}\", which is no token", printable(token));
    return *id;
  }

  void merge(std::string_view word, const TokenSet& barred, Merger& merger) const override {
    std::optional<TokenId> last;
    const auto append = [&](TokenId id) {
      merger.append({.id = id});
      last = id;
    };
    for_each_character(word, [&](std::string_view character) {
      if (const std::optional<TokenId> id = id_of_character(character)) return append(*id);
      spell_unknown(character, last, append);
    });
    merger.merge([&](const Symbol& left, const Symbol& right) {
      const Merge* found = merges_.find(left.id, right.id);
      return found == nullptr || barred.contains(found->id) ? std::nullopt : std::optional(*found);
    });
  }

  PairMap<Merge> merges_;
};

class BpeByScores final : public Bpe {
 public:
  BpeByScores(SharedVocabulary tokens, std::vector<float> scores, const BpeOptions& options)
      : Bpe(std::move(tokens), options), scores_(std::move(scores)) {}

 private:
  void merge(std::string_view word, const TokenSet& barred, Merger& merger) const override {
    for_each_character(word, [&](std::string_view character) {
      merger.append({.id = id_of_character(character).value_or(Symbol::kNoToken),
                     .start = static_cast<uint32_t>(character.data() - word.data()),
                     .size = static_cast<uint32_t>(character.size())});
    });
    merger.merge([&](const Symbol& left, const Symbol& right) -> std::optional<Merge> {
      const auto id = vocabulary().find(word.substr(left.start, left.size + right.size));
      if (!id || barred.contains(*id)) return std::nullopt;
      return Merge{.rank = -scores_[*id], .id = *id};
    });
  }

  std::vector<float> scores_;
};

}  // namespace

MergeRule parse_merge_rule(std::string_view text) {
  const size_t space = text.find(' ', 1);
  if (space == text.npos) throw ModelError("the merge \"{}\" is not two tokens", printable(text));
  return {text.substr(0, space), text.substr(space + 1)};
}

std::unique_ptr<WordModel> bpe_by_rules(SharedVocabulary vocabulary,
                                        std::span<const MergeRule> rules,
                                        const BpeOptions& options) {
  return std::make_unique<BpeByRules>(std::move(vocabulary), rules, options);
}

std::unique_ptr<WordModel> bpe_by_scores(SharedVocabulary vocabulary, std::vector<float> scores,
                                         const BpeOptions& options) {
  return std::make_unique<BpeByScores>(std::move(vocabulary), std::move(scores), options);
}

}  // namespace troupe::core::tokenization
