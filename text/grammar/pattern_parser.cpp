#include "text/grammar/pattern_parser.hpp"

#include <optional>

#include "base/utf32.hpp"
#include "text/grammar/rule.hpp"

namespace troupe::core::masking {
namespace {

constexpr int kDeepestGroup = 32;
constexpr int32_t kMostRepeats = 10'000;

// What every validator takes a class to hold, and what some validator does.
struct CharacterClass {
  CharacterSet surely;
  CharacterSet possibly;

  static CharacterClass of(char32_t first, char32_t last) {
    return {CharacterSet{{first, last}}, CharacterSet{{first, last}}};
  }
  CharacterClass operator~() const { return {~possibly, ~surely}; }
  CharacterClass operator|(const CharacterClass& other) const {
    return {surely | other.surely, possibly | other.possibly};
  }
};

std::optional<CharacterClass> class_named(char32_t letter) {
  const CharacterSet beyond_ascii = {{0x80, kLastCharacter}};
  const CharacterSet digits = {{'0', '9'}};
  const CharacterSet word = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
  const CharacterSet spaces = {{'\t', '\r'}, {' ', ' '}};
  const CharacterSet rare_spaces = {
      {0x1C, 0x1F},     {0x85, 0x85},     {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
      {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
  if (letter == 'd') return CharacterClass{digits, digits | beyond_ascii};
  if (letter == 'w') return CharacterClass{word, word | beyond_ascii};
  if (letter == 's') return CharacterClass{spaces, spaces | rare_spaces};
  if (letter == 'D' || letter == 'W' || letter == 'S') return ~*class_named(letter - 'A' + 'a');
  return std::nullopt;
}

class PatternParser {
 public:
  PatternParser(std::u32string_view text, Budget& budget) : rest_(text), budget_(budget) {}

  Pattern whole() {
    Pattern pattern = choice();
    if (!rest_.empty()) throw InputError("a ) closes no group");
    return pattern;
  }

 private:
  using Kind = Pattern::Kind;

  Pattern choice() {
    Pattern pattern{Kind::kChoice};
    do pattern.parts.push_back(sequence());
    while (skip(U"|"));
    if (pattern.parts.size() == 1) return std::move(pattern.parts[0]);
    return pattern;
  }

  Pattern sequence() {
    Pattern pattern{Kind::kSequence};
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')')
      pattern.parts.push_back(repeated(atom()));
    return pattern;
  }

  Pattern repeated(Pattern part) {
    Pattern pattern{.kind = Kind::kRepeat, .most = kUnbounded};
    if (skip(U"+")) {
      pattern.least = 1;
    } else if (skip(U"?")) {
      pattern.most = 1;
    } else if (skip(U"{")) {
      pattern.least = pattern.most = count();
      if (skip(U",")) pattern.most = rest_.starts_with('}') ? kUnbounded : count();
      if (!skip(U"}") || pattern.least > pattern.most) throw InputError("a {{count}} is malformed");
    } else if (!skip(U"*")) {
      return part;
    }
    skip(U"?");  // a lazy repeat matches the same texts
    pattern.parts.push_back(std::move(part));
    return pattern;
  }

  int32_t count() {
    if (!is_at_digit()) throw InputError("a {{count}} is malformed");
    int32_t number = 0;
    while (is_at_digit()) {
      number = number * 10 + (take() - '0');
      if (number > kMostRepeats) throw InputError("a count over {} is not supported", kMostRepeats);
    }
    return number;
  }

  Pattern atom() {
    if (skip(U"^")) return {Kind::kStart};
    if (skip(U"$")) return {Kind::kEnd};
    if (skip(U"(")) return group();
    if (std::u32string_view(U"*+?{").find(rest_[0]) != std::u32string_view::npos)
      throw InputError("a {} has nothing to repeat", to_utf8(rest_.substr(0, 1)));
    const CharacterClass line_ends = {{{'\n', '\n'}},
                                      {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}};
    const CharacterClass found = skip(U".") ? ~line_ends : skip(U"[") ? bracketed() : member();
    return {.kind = Kind::kCharacter, .characters = is_negated_ ? found.possibly : found.surely};
  }

  Pattern group() {
    if (++depth_ > kDeepestGroup) throw InputError("groups nest over {} deep", kDeepestGroup);
    Pattern pattern{Kind::kSequence};
    if (skip(U"?=")) {
      pattern.kind = Kind::kAhead;
    } else if (skip(U"?!")) {
      pattern.kind = Kind::kNotAhead;
    } else if (skip(U"?<=") || skip(U"?<!")) {
      throw InputError("a lookbehind is not supported");
    } else if (skip(U"?<") || skip(U"?P<")) {
      while (take() != '>') continue;
    } else if (!skip(U"?:") && skip(U"?")) {
      throw InputError("the group (?{} is not supported", to_utf8(rest_.substr(0, 1)));
    }
    const bool was_negated = is_negated_;
    if (pattern.kind == Kind::kNotAhead) is_negated_ = true;
    pattern.parts.push_back(choice());
    is_negated_ = was_negated;
    if (!skip(U")")) throw InputError("a group is not closed");
    --depth_;
    return pattern;
  }

  CharacterClass bracketed() {
    const bool is_inverse = skip(U"^");
    if (rest_.starts_with(']')) throw InputError("a class that starts with ] is not supported");
    CharacterClass members;
    while (!skip(U"]")) {
      if (rest_.starts_with(U"[:")) throw InputError("a POSIX class is not supported");
      budget_.spend(std::ssize(members.possibly.ranges()));
      members = members | (is_at_named_class() ? member() : range());
    }
    return is_inverse ? ~members : members;
  }

  CharacterClass range() {
    const char32_t first = character();
    const char32_t last = !rest_.starts_with(U"-]") && skip(U"-") ? character() : first;
    if (last < first) throw InputError("a range of characters runs backwards");
    return CharacterClass::of(first, last);
  }

  CharacterClass member() {
    if (is_at_named_class() && skip(U"\\")) return *class_named(take());
    const char32_t single = character();
    return CharacterClass::of(single, single);
  }

  char32_t character() {
    if (!skip(U"\\")) return take();
    const char32_t letter = take();
    if (letter == 'x') return hexadecimal(2);
    if (letter == 'u') return hexadecimal(4);
    if (const size_t index = std::u32string_view(U"tnvfr").find(letter); index != std::string::npos)
      return '\t' + index;
    if (letter < 0x80 && !std::isalnum(static_cast<int>(letter))) return letter;
    throw InputError("the escape \\{} is not supported", to_utf8({&letter, 1}));
  }

  char32_t hexadecimal(int digits) {
    char32_t number = 0;
    while (digits-- > 0) {
      const size_t digit = std::u32string_view(U"0123456789abcdefABCDEF").find(take());
      if (digit == std::string::npos) throw InputError("an escape lacks a hexadecimal digit");
      number = number * 16 + (digit < 16 ? digit : digit - 6);
    }
    if (number >= 0xD800 && number <= 0xDFFF) throw InputError("a surrogate is not supported");
    return number;
  }

  bool is_at_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }
  bool is_at_named_class() const {
    return rest_.size() > 1 && rest_[0] == '\\' && class_named(rest_[1]);
  }

  bool skip(std::u32string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  char32_t take() {
    if (rest_.empty()) throw InputError("it ends too soon");
    const char32_t first = rest_[0];
    rest_.remove_prefix(1);
    return first;
  }

  std::u32string_view rest_;
  Budget& budget_;
  int depth_ = 0;
  bool is_negated_ = false;
};

}  // namespace

Pattern parse_pattern(std::string_view text, Budget& budget) {
  budget.spend(std::ssize(text) * 4 * Budget::kAllocation);
  return PatternParser(to_utf32(text), budget).whole();
}

}  // namespace troupe::core::masking
