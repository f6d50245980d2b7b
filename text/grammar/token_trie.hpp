#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "text/grammar/byte_trie.hpp"
#include "text/tokenizer/tokenizer.hpp"

namespace troupe::core {

namespace masking {
class PlainMasks;
}

// A tokenizer's vocabulary, arranged for masking. Many threads may use one at once.
//
// Most tokens are plain: a few whole characters that a JSON string takes without an escape. Inside
// a string only their length matters, so their masks are made here, once.
class TokenTrie {
 public:
  explicit TokenTrie(const Tokenizer& tokenizer);

 private:
  friend class TokenMasker;
  friend class masking::PlainMasks;
  static constexpr size_t kLongestPlainToken = 24;  // in characters

  // The longest one with which the text starts.
  std::optional<masking::ByteTrie::Token> control_token_at(std::string_view text) const;

  // For each id; empty for a control token.
  std::vector<std::string> bytes_;
  // The same for a text's first token, if the decoder strips spaces there.
  std::vector<std::string> first_bytes_;
  std::map<std::string, int32_t, std::less<>> controls_;
  std::array<std::vector<int64_t>, 256> tokens_of_byte_;

  masking::ByteTrie plain_;
  masking::ByteTrie others_;
  masking::ByteTrie first_;
  // The plain tokens of up to so many characters.
  std::array<masking::Mask, kLongestPlainToken + 1> plain_up_to_;
};

}  // namespace troupe::core
