#include "text/grammar/text_rules.hpp"

#include "base/function_ref.hpp"

namespace troupe::core::masking {
namespace {

using Range = CharacterSet::Range;

// Where a path through a rule starts and ends.
struct Path {
  int32_t from;
  int32_t to;
};

// Adds edges for a range of digits. Place 0 is a number's last.
using AddDigits = FunctionRef<void(Path path, Range digits, int place)>;

// Adds paths that spell each of the numbers, in digits of so many bits, from `place` down.
void add_numbers(Rule& rule, Path path, Range numbers, int place, int bits, AddDigits add_digits) {
  if (place == 0) return add_digits(path, numbers, place);
  const char32_t unit = char32_t{1} << (bits * place);
  for (char32_t first = numbers.first; first <= numbers.last;) {
    // Leading digits that any rest may follow share one path.
    const char32_t whole_units = first % unit == 0 ? (numbers.last + 1 - first) / unit : 0;
    const char32_t last = whole_units > 0 ? first + whole_units * unit - 1
                                          : std::min<char32_t>(numbers.last, first | (unit - 1));
    const int32_t middle = rule.add_state();
    add_digits({path.from, middle}, {first / unit, last / unit}, place);
    add_numbers(rule, {middle, path.to}, {first % unit, last % unit}, place - 1, bits, add_digits);
    first = last + 1;
  }
}

std::vector<Range> ranges_within(const CharacterSet& characters, const CharacterSet& bounds) {
  return (characters & bounds).ranges();
}

const CharacterSet kBasicPlane = {{0, 0xD7FF}, {0xE000, 0xFFFF}};
const CharacterSet kHigherPlanes = {{0x10000, kLastCharacter}};

void add_utf8(Rule& rule, Path whole, const CharacterSet& characters) {
  constexpr uint8_t kLeadingBits[] = {0x00, 0xC0, 0xE0, 0xF0};
  const CharacterSet by_size[] = {
      {{0, 0x7F}}, {{0x80, 0x7FF}}, kBasicPlane & CharacterSet{{0x800, 0xFFFF}}, kHigherPlanes};
  for (int continuations = 0; continuations < 4; ++continuations) {
    const auto add_bytes = [&](Path path, Range digits, int place) {
      const uint8_t mark = place == continuations ? kLeadingBits[continuations] : 0x80;
      rule.add_bytes(path.from, path.to, mark | digits.first, mark | digits.last);
    };
    for (const Range range : ranges_within(characters, by_size[continuations]))
      add_numbers(rule, whole, range, continuations, 6, add_bytes);
  }
}

// Returns the state after the text.
int32_t add_text(Rule& rule, int32_t state, std::string_view text) {
  for (const char byte : text) {
    const int32_t next = rule.add_state();
    rule.add_bytes(std::exchange(state, next), next, byte, byte);
  }
  return state;
}

// \uXXXX
void add_code_units(Rule& rule, Path whole, Range units) {
  const auto add_hexadecimal = [&](Path path, Range digits, int) {
    if (digits.first < 10)
      rule.add_bytes(path.from, path.to, '0' + digits.first, '0' + std::min(digits.last, U'\x09'));
    if (digits.last < 10) return;
    const char32_t first = std::max(digits.first, U'\x0A');
    for (const char ten : {'a', 'A'})
      rule.add_bytes(path.from, path.to, ten + first - 10, ten + digits.last - 10);
  };
  add_numbers(rule, {add_text(rule, whole.from, "\\u"), whole.to}, units, 3, 4, add_hexadecimal);
}

void add_escapes(Rule& rule, Path whole, const CharacterSet& characters) {
  constexpr std::pair<char, char> kLetters[] = {{'"', '"'},  {'\\', '\\'}, {'/', '/'},
                                                {'\b', 'b'}, {'\f', 'f'},  {'\n', 'n'},
                                                {'\r', 'r'}, {'\t', 't'}};
  const int32_t after_backslash = add_text(rule, whole.from, "\\");
  for (const auto& [character, letter] : kLetters)
    if (characters.contains(character)) rule.add_bytes(after_backslash, whole.to, letter, letter);

  // Where few characters fit, a model must not be offered \u0031 as a way to write 1.
  const CharacterSet by_number =
      characters == CharacterSet::all() ? characters : characters & ~CharacterSet{{' ', '~'}};
  for (const Range range : ranges_within(by_number, kBasicPlane))
    add_code_units(rule, whole, range);

  const auto add_surrogates = [&](Path path, Range digits, int place) {
    const char32_t base = place == 1 ? 0xD800 : 0xDC00;
    add_code_units(rule, path, {base + digits.first, base + digits.last});
  };
  for (const Range range : ranges_within(by_number, kHigherPlanes))
    add_numbers(rule, whole, {range.first - 0x10000, range.last - 0x10000}, 1, 10, add_surrogates);
}

}  // namespace

const Rule* TextRules::character(const CharacterSet& characters) {
  const Rule*& known = known_[characters];
  if (known) return known;

  Rule& rule = rules_.add();
  const Path whole{0, rule.add_state()};
  rule.states[whole.to].is_end = true;
  if (form_ == Form::kUtf8) {
    add_utf8(rule, whole, characters);
  } else {
    add_utf8(rule, whole, characters & ~CharacterSet{{0, 0x1F}, {'"', '"'}, {'\\', '\\'}});
    add_escapes(rule, whole, characters);
  }
  rules_.budget().spend(std::ssize(rule.states) * Budget::kAllocation);
  known = &rule;
  return known;
}

Rule* TextRules::text(const Automaton& automaton) {
  Rule& rule = rules_.add();
  rule.states.resize(automaton.size());
  for (int32_t state = 0; state < automaton.size(); ++state) {
    rule.states[state].is_end = automaton.is_end(state);
    for (const auto& [target, characters] : automaton.edges(state)) {
      rules_.budget().spend(Budget::kAllocation + std::ssize(characters.ranges()));
      rule.add_call(state, target, character(characters));
    }
  }
  return &rule;
}

}  // namespace troupe::core::masking
