#include "text/tokenizer/word_cache.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

namespace troupe::core::tokenization {
namespace {

constexpr size_t kCachedWords = 16384;

// One line of the processor's cache.
struct alignas(64) CachedWord {
  uint64_t cache_number = 0;
  std::array<TokenId, 6> ids{};
  std::array<char, 30> text{};
  uint8_t id_count = 0;
  uint8_t text_size = 0;
};

uint64_t next_cache_number() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

}  // namespace

WordCache::WordCache(const WordModel& model) : model_(model), number_(next_cache_number()) {}

void WordCache::encode(std::string_view word, TokenIds& ids) const {
  thread_local std::vector<CachedWord> table(kCachedWords);
  CachedWord& entry = table[std::hash<std::string_view>()(word) % kCachedWords];
  if (entry.cache_number == number_ &&
      word == std::string_view(entry.text.data(), entry.text_size)) {
    std::copy_n(entry.ids.begin(), entry.id_count, std::back_inserter(ids));
    return;
  }

  const size_t count_before = ids.size();
  model_.encode(word, TokenSet(), ids);
  const std::span<const TokenId> made = std::span(ids).subspan(count_before);
  if (word.size() > entry.text.size() || made.size() > entry.ids.size()) return;
  entry.cache_number = number_;
  entry.text_size = word.copy(entry.text.data(), word.size());
  entry.id_count = made.size();
  std::ranges::copy(made, entry.ids.begin());
}

}  // namespace troupe::core::tokenization
