#pragma once

#include <memory>
#include <vector>

#include "text/tokenizer/added_tokens.hpp"
#include "text/tokenizer/decoding.hpp"
#include "text/tokenizer/frame.hpp"
#include "text/tokenizer/normalizers.hpp"
#include "text/tokenizer/pre_tokenizers.hpp"
#include "text/tokenizer/tokenizer.hpp"
#include "text/tokenizer/word_cache.hpp"
#include "text/tokenizer/word_model.hpp"

namespace troupe::core::tokenization {

// A tokenizer as a file describes it, in the order in which a text meets its parts.
struct Parts {
  std::vector<AddedToken> added_tokens;
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  SharedVocabulary vocabulary;  // the model's; an added token need not be in it
  std::unique_ptr<WordModel> model;
  Frames frames = frames_between(std::nullopt, std::nullopt);
  Decoding decoding;
  NamedTokens named_tokens;
};

// The parts, with the tables that are made from them.
class Pipeline {
 public:
  explicit Pipeline(Parts parts);

  const Parts& parts() const { return parts_; }

  TokenIds encode(const Passage& passage) const;

  struct Decoded {
    std::string bytes;
    bool is_fallback = false;  // a token such as <0x0A>
  };
  // Nothing for an id that no token has.
  std::optional<Decoded> decode(int64_t id, bool is_first) const;

  TokenId size() const { return std::max(parts_.vocabulary->size(), added_.size()); }
  std::optional<TokenId> id_of(std::string_view token) const;
  const TokenSet& specials() const { return specials_; }
  const TokenSet& controls() const { return controls_; }

 private:
  PassageBuffer normalized(const Passage& passage) const;
  void encode_words(const Passage& passage, bool may_yield_controls, TokenIds& ids) const;
  void encode_word(std::string_view word, bool may_yield_controls, TokenIds& ids) const;

  Parts parts_;
  WordCache cache_;
  Vocabulary added_;
  Vocabulary added_as_found_;  // normalized, if that is how they are looked for
  TokenSet specials_;
  TokenSet controls_;
  AddedTokenFinder before_normalizing_;
  AddedTokenFinder after_normalizing_;
};

}  // namespace troupe::core::tokenization
