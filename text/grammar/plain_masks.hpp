#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "text/grammar/token_trie.hpp"

namespace troupe::core::masking {

// Finds the allowed plain tokens, without a walk over them where it can. Inside a string that
// counts its characters every state is new, but the same characters are allowed at each.
class PlainMasks {
 public:
  // What one plain character can do in a state.
  struct Step {
    std::string outline;  // equal only where the same characters are allowed
    bool allows_all = true;
    bool has_one_target = true;
    Matcher::State target = Matcher::kDead;
  };

  explicit PlainMasks(const TokenTrie& trie) : trie_(trie) {}

  // The mask must be empty.
  void allow(Matcher& matcher, Matcher::State state, std::span<uint32_t> mask);
  // For when the matcher has forgotten its states.
  void forget() { steps_.clear(); }

 private:
  const Step& step_from(Matcher& matcher, Matcher::State state);
  std::optional<size_t> room_from(Matcher& matcher, Matcher::State state);

  const TokenTrie& trie_;
  std::unordered_map<Matcher::State, Step> steps_;
  // The tokens that are made of the characters of the last outline that had room for any.
  std::string outline_;
  Mask of_outline_;
};

}  // namespace troupe::core::masking
