#include "text/tokenizer/vocabulary.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::tokenization {
namespace {

uint32_t hash_of_token(std::string_view token) {
  return std::hash<std::string_view>()(token);
}

}  // namespace

TokenId checked_id(int64_t id) {
  if (id < 0 || id >= kMostTokens)
    throw ModelError("the token id {} is not between 0 and {}", id, kMostTokens - 1);
  return static_cast<TokenId>(id);
}

void check_token(std::string_view token) {
  if (token.size() > kLongestToken)
    throw ModelError("a token has {} bytes, and the limit is {}", token.size(), kLongestToken);
  if (size_of_valid_start(token) < token.size())
    throw ModelError("the token \"{}\" is not UTF-8", printable(token));
}

void Vocabulary::add(std::string_view token, TokenId id) {
  check_token(token);
  if (this->token(id)) throw ModelError("two tokens have the id {}", id);
  if (id >= size()) places_.resize(id + 1);
  places_[id] = {spellings_.size(), token.size()};
  spellings_ += token;

  if (2 * ++count_ > table_.size()) grow_table();
  const uint32_t hash = hash_of_token(token);
  table_[slot_of(token, hash)] = {hash, id};
}

std::optional<TokenId> Vocabulary::find(std::string_view token) const {
  const TokenId id = table_[slot_of(token, hash_of_token(token))].id;
  return id == kNone ? std::nullopt : std::optional(id);
}

std::optional<std::string_view> Vocabulary::token(int64_t id) const {
  if (id < 0 || id >= size() || places_[id].start == std::string::npos) return std::nullopt;
  return std::string_view(spellings_).substr(places_[id].start, places_[id].size);
}

size_t Vocabulary::slot_of(std::string_view token, uint32_t hash) const {
  const size_t mask = table_.size() - 1;
  for (size_t index = hash & mask;; index = (index + 1) & mask) {
    const Slot& slot = table_[index];
    if (slot.id == kNone || (slot.hash == hash && this->token(slot.id) == token)) return index;
  }
}

void Vocabulary::grow_table() {
  for (const Slot& slot : std::exchange(table_, std::vector<Slot>(2 * table_.size())))
    if (slot.id != kNone) table_[slot_of(*token(slot.id), slot.hash)] = slot;
}

}  // namespace troupe::core::tokenization
