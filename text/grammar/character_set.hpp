#pragma once

#include <compare>
#include <initializer_list>
#include <vector>

namespace troupe::core::masking {

constexpr char32_t kLastCharacter = 0x10FFFF;

// A set of Unicode code points.
class CharacterSet {
 public:
  struct Range {
    char32_t first;
    char32_t last;
    auto operator<=>(const Range&) const = default;
  };

  CharacterSet() = default;
  CharacterSet(std::initializer_list<Range> ranges) : CharacterSet(std::vector(ranges)) {}
  explicit CharacterSet(std::vector<Range> ranges);
  static CharacterSet all() { return {{0, kLastCharacter}}; }

  CharacterSet operator~() const;
  CharacterSet operator|(const CharacterSet& other) const;
  CharacterSet operator&(const CharacterSet& other) const { return ~(~*this | ~other); }
  auto operator<=>(const CharacterSet&) const = default;

  bool contains(char32_t character) const;
  // In order, and no two touch.
  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::vector<Range> ranges_;
};

}  // namespace troupe::core::masking
