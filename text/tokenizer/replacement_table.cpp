// SentencePiece's "precompiled character map": the size in bytes of a double-array trie, that trie,
// and then the replacements that it points to, each ending in a zero.

#include <cstring>
#include <optional>

#include <utf8proc.h>

#include "base/error.hpp"
#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/normalizers.hpp"

namespace troupe::core::tokenization {
namespace {

// A node of the trie, as the Darts-clone library packs it.
struct DoubleArrayUnit {
  uint32_t bits = 0;

  bool has_leaf() const { return (bits & 0x100) != 0; }
  uint32_t label() const { return bits & 0x800000FF; }
  uint32_t offset() const { return (bits >> 10) << ((bits & 0x200) != 0 ? 8 : 0); }
  uint32_t leaf_value() const { return bits & 0x7FFFFFFF; }
};

template <class Visit>
void for_each_grapheme(std::string_view text, const Visit& visit) {
  int32_t state = 0;
  int32_t previous = 0;
  size_t start = 0;
  size_t end = 0;
  for_each_character(text, [&](std::string_view character) {
    const int32_t current = code_point_of(character);
    if (end > 0 && utf8proc_grapheme_break_stateful(previous, current, &state)) {
      visit(text.substr(start, end - start));
      start = end;
    }
    previous = current;
    end += character.size();
  });
  if (!text.empty()) visit(text.substr(start));
}

class ReplacementTable {
 public:
  explicit ReplacementTable(std::string_view table) {
    uint32_t trie_size = 0;
    table.remove_prefix(table.copy(reinterpret_cast<char*>(&trie_size), sizeof(trie_size)));
    if (trie_size < sizeof(DoubleArrayUnit) || trie_size > table.size())
      throw ModelError("its precompiled_charsmap is cut short");
    units_.resize(trie_size / sizeof(DoubleArrayUnit));
    std::memcpy(units_.data(), table.data(), units_.size() * sizeof(DoubleArrayUnit));
    replacements_ = table.substr(trie_size);
    if (size_of_valid_start(replacements_) < replacements_.size())
      throw ModelError("its precompiled_charsmap has a replacement that is not UTF-8");
  }

  // As the tokenizers library does it, which is not quite as SentencePiece does.
  std::string apply(std::string_view text) const {
    constexpr size_t kLongestWholeGrapheme = 5;
    std::string result;
    for_each_grapheme(text, [&](std::string_view grapheme) {
      const auto whole =
          grapheme.size() <= kLongestWholeGrapheme ? replacement_of(grapheme) : std::nullopt;
      if (whole) {
        result += *whole;
        return;
      }
      for_each_character(grapheme, [&](std::string_view character) {
        result += replacement_of(character).value_or(character);
      });
    });
    return result;
  }

 private:
  DoubleArrayUnit unit(size_t index) const {
    if (index >= units_.size()) throw ModelError("the tokenizer's precompiled_charsmap is damaged");
    return units_[index];
  }

  // That of the shortest entry that the text starts with.
  std::optional<std::string_view> replacement_of(std::string_view text) const {
    size_t node = unit(0).offset();
    for (const char letter : text) {
      const auto byte = static_cast<uint8_t>(letter);
      if (byte == 0) break;
      const DoubleArrayUnit child = unit(node ^ byte);
      if (child.label() != byte) break;
      node ^= byte ^ child.offset();
      if (!child.has_leaf()) continue;
      const size_t start = unit(node).leaf_value();
      if (start >= replacements_.size() || continues_character(replacements_[start]))
        throw ModelError("the tokenizer's precompiled_charsmap is damaged");
      return &replacements_[start];
    }
    return std::nullopt;
  }

  std::vector<DoubleArrayUnit> units_;
  std::string replacements_;
};

}  // namespace

Normalizer replace_by_table(std::string_view table) {
  return
      [table = ReplacementTable(table)](std::string_view text, Ends) { return table.apply(text); };
}

}  // namespace troupe::core::tokenization
