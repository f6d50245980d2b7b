#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "text/grammar/grammar.hpp"
#include "text/grammar/matcher.hpp"
#include "text/grammar/plain_masks.hpp"
#include "text/grammar/token_trie.hpp"

namespace troupe::core {

// How the tokens will be decoded: alone, when SentencePiece's decoder strips a space from the
// first, or by a StreamDecoder that has the prompt as its context.
enum class Decoded { kAlone, kAfterPrompt };

// Says which tokens keep one sequence within a grammar. Some token is always allowed.
class TokenMasker {
 public:
  // The stop ids are allowed where the grammar may end, and nowhere else. It is an InputError if
  // there are none, or if the grammar needs a byte for which the tokenizer has no token.
  TokenMasker(std::shared_ptr<const TokenTrie> trie, Grammar grammar, std::vector<int64_t> stop_ids,
              Decoded decoded = Decoded::kAlone);
  TokenMasker(const TokenMasker&) = delete;
  TokenMasker(TokenMasker&&) = default;

  // Bit (id % 32) of word (id / 32) is set for each token that may come next. Ids beyond its end
  // are not allowed. It is valid until the next call. Too much work is a LimitError.
  std::span<const uint32_t> allowed();
  // A token that is not allowed is an InputError. After a stop id, only stop ids are allowed.
  void accept(int64_t token);
  bool may_end() const { return state_ == masking::Matcher::kDead || matcher_.may_end(state_); }

  // Both in one, as Sampling::allow_tokens calls it: accepts those of `made` that are new, and
  // fills a mask of any width.
  void allow_tokens(std::span<const int64_t> made, std::span<uint32_t> mask);

 private:
  using State = masking::Matcher::State;

  masking::ControlEdges control_edges() const;
  void expect_tokens_for_grammar() const;
  bool is_stop(int64_t token) const;
  bool is_first() const { return strips_first_ && accepted_ == 0; }
  void begin_step();
  State after(int64_t token);
  masking::Mask make_mask();

  std::shared_ptr<const TokenTrie> trie_;
  Grammar grammar_;
  std::vector<int64_t> stop_ids_;
  bool strips_first_;
  masking::Matcher matcher_;
  State state_;  // dead only after a stop id
  size_t accepted_ = 0;

  masking::Mask first_mask_;  // fits no later visit of its state
  std::unordered_map<State, masking::Mask> masks_;
  masking::PlainMasks plain_masks_;
};

}  // namespace troupe::core
