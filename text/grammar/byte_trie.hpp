#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "text/grammar/matcher.hpp"

namespace troupe::core::masking {

// A bit for each token: bit (id % 32) of word (id / 32).
using Mask = std::vector<uint32_t>;

inline size_t words_for(int64_t tokens) {
  return (tokens + 31) / 32;
}

inline void set_allowed(std::span<uint32_t> mask, int64_t id, bool is_allowed = true) {
  const uint32_t bit = uint32_t{1} << (id % 32);
  mask[id / 32] = is_allowed ? mask[id / 32] | bit : mask[id / 32] & ~bit;
}

// Tokens by their bytes, laid out in the order of a walk, which so reads memory front to back.
class ByteTrie {
 public:
  struct Token {
    std::string_view bytes;
    int32_t id;
  };

  ByteTrie() = default;
  explicit ByteTrie(std::vector<Token> tokens);

  // Adds the tokens that the matcher can read from that state.
  void allow_readable(Matcher& matcher, Matcher::State state, std::span<uint32_t> mask) const;

 private:
  struct Node {
    uint32_t after_subtree;
    uint32_t first_id;  // its ids end where those of the next node start
    uint16_t depth;
    uint8_t byte;
  };

  std::vector<Node> nodes_;  // the root, the others, and one that ends the ids
  std::vector<int32_t> ids_;
  size_t depth_ = 0;
};

}  // namespace troupe::core::masking
