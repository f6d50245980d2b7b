#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::core::tokenization {

using TokenId = int32_t;
using TokenIds = std::vector<TokenId>;

constexpr int64_t kMostTokens = int64_t{1} << 22;
// Encoding costs up to this much for each byte of a text.
constexpr size_t kLongestToken = 4096;

// Throws unless the id is below kMostTokens.
TokenId checked_id(int64_t id);
// Throws unless the token is UTF-8, and no longer than kLongestToken.
void check_token(std::string_view token);

// Tokens by id and ids by token.
class Vocabulary {
 public:
  // A token that is added twice is found by its later id.
  void add(std::string_view token, TokenId id);

  std::optional<TokenId> find(std::string_view token) const;
  // Nothing for an id that no token has.
  std::optional<std::string_view> token(int64_t id) const;
  // One more than the highest id.
  TokenId size() const { return static_cast<TokenId>(places_.size()); }

 private:
  static constexpr TokenId kNone = -1;

  struct Place {
    size_t start = std::string::npos;
    size_t size = 0;
  };

  // Where the token is in the table, or would be.
  size_t slot_of(std::string_view token, uint32_t hash) const;
  void grow_table();

  struct Slot {
    uint32_t hash = 0;
    TokenId id = kNone;
  };

  // A node and a string for each token would take longer to make than the file takes to read.
  std::string spellings_;
  std::vector<Place> places_;
  std::vector<Slot> table_ = std::vector<Slot>(16);
  size_t count_ = 0;
};

class TokenSet {
 public:
  void insert(TokenId id) {
    if (static_cast<size_t>(id) >= is_member_.size()) is_member_.resize(id + 1);
    is_member_[id] = true;
  }
  bool contains(int64_t id) const {
    return static_cast<size_t>(id) < is_member_.size() && is_member_[id];
  }

 private:
  std::vector<bool> is_member_;
};

}  // namespace troupe::core::tokenization
