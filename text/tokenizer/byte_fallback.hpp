#pragma once

#include <algorithm>
#include <array>

#include "text/tokenizer/byte_spelling.hpp"
#include "text/tokenizer/vocabulary.hpp"

namespace troupe::core::tokenization {

// A vocabulary's tokens for single bytes. The default one has none.
class ByteFallback {
 public:
  ByteFallback() = default;
  explicit ByteFallback(const Vocabulary& vocabulary) {
    for (size_t byte = 0; byte < ids_.size(); ++byte)
      ids_[byte] = vocabulary.find(to_byte_token(static_cast<char>(byte)));
  }

  bool can_spell(std::string_view bytes) const {
    return std::ranges::all_of(bytes, [&](uint8_t byte) { return ids_[byte].has_value(); });
  }
  TokenId id_of(char byte) const { return *ids_[static_cast<uint8_t>(byte)]; }

 private:
  std::array<std::optional<TokenId>, 256> ids_;
};

}  // namespace troupe::core::tokenization
