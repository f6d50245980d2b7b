#pragma once

#include <cstdint>
#include <string_view>

#include "text/tokenizer/word_model.hpp"

namespace troupe::core::tokenization {

// Remembers the ids of the short words that a model was given lately. Each thread has one table of
// a fixed size for all caches, so none waits for another.
class WordCache {
 public:
  explicit WordCache(const WordModel& model);

  // As the model's, with no token barred.
  void encode(std::string_view word, TokenIds& ids) const;

 private:
  const WordModel& model_;
  uint64_t number_;  // which no other cache ever has
};

}  // namespace troupe::core::tokenization
