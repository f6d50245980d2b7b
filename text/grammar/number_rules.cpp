#include "text/grammar/number_rules.hpp"

#include <charconv>
#include <cmath>

#include "text/grammar/pattern.hpp"

namespace troupe::core::masking {
namespace {

// Before the point and after it, unless a bound needs more. So a model cannot write digits for
// ever.
constexpr size_t kMostDigits = 20;
constexpr std::string_view kAnyNumber = R"(^-?(0|[1-9]\d{0,19})(\.\d{1,20})?([eE][+-]?\d\d?)?$)";

// A number without a sign.
struct Decimal {
  std::string whole;
  std::string fraction;
};

// The shortest that reads back as the same number.
template <class Number>
Decimal decimal_of(Number number) {
  char text[512];
  char* end = std::to_chars(text, std::end(text), std::abs(number), std::chars_format::fixed).ptr;
  char* point = std::find(text, end, '.');
  return {{text, point}, {std::min(point + 1, end), end}};
}

// How the digits so far compare with those of each bound: below, at or above zero.
struct Comparison {
  bool is_in_fraction = false;
  bool is_zero = false;  // the whole part, so that no digit may follow it
  size_t digits = 0;     // of this part
  int to_low = 0;
  int to_high = 0;
  auto operator<=>(const Comparison&) const = default;
};

int order_of(size_t left, size_t right) {
  return (left > right) - (left < right);
}

Automaton decimals_between(const Decimal& low, const Decimal& high, size_t most_fraction_digits,
                           Budget& budget) {
  const auto at_point = [&](const Comparison& whole) {
    const auto order = [&](const Decimal& bound, int by_digits) {
      const int by_length = order_of(whole.digits, bound.whole.size());
      return by_length != 0 ? by_length : by_digits;
    };
    return Comparison{.is_in_fraction = true,
                      .to_low = order(low, whole.to_low),
                      .to_high = order(high, whole.to_high)};
  };
  const auto next = [&](Comparison read, char32_t character) -> std::optional<Comparison> {
    if (character == '.' && !read.is_in_fraction && read.digits > 0) return at_point(read);
    const size_t most_digits = read.is_in_fraction ? most_fraction_digits : high.whole.size();
    if (character < '0' || character > '9' || read.is_zero || read.digits == most_digits)
      return std::nullopt;
    const auto order = [&](const Decimal& bound, int so_far) {
      const std::string& digits = read.is_in_fraction ? bound.fraction : bound.whole;
      if (so_far != 0) return so_far;
      return order_of(character, read.digits < digits.size() ? digits[read.digits] : '0');
    };
    read.to_low = order(low, read.to_low);
    read.to_high = order(high, read.to_high);
    read.is_zero = !read.is_in_fraction && read.digits == 0 && character == '0';
    ++read.digits;
    return read;
  };
  const auto is_end = [&](Comparison read) {
    if (read.digits == 0) return false;
    if (!read.is_in_fraction) read = at_point(read);
    const bool equals_low = read.to_low == 0 && read.digits >= low.fraction.size();
    return (read.to_low > 0 || equals_low) && read.to_high <= 0;
  };
  const std::u32string_view cuts = U"./0123456789:";
  return Automaton::explore(Comparison{}, {cuts.begin(), cuts.end()}, next, is_end, budget);
}

// The least integer or double that is not below the number.
long double rounded_up(long double number, bool is_integer) {
  if (is_integer) return std::ceil(number);
  const auto nearest = static_cast<double>(number);
  return nearest < number ? std::nextafter(nearest, HUGE_VAL) : nearest;
}

// Those of an interval that starts at zero or above.
const Rule* unsigned_rule(Interval interval, bool is_integer, RuleSet& rules, TextRules& texts) {
  const long double low = rounded_up(interval.low, is_integer);
  const long double high = -rounded_up(-interval.high, is_integer);
  if (low > high || std::isinf(low)) return rules.one_of({});

  const auto decimal = [&](long double bound) {
    return is_integer ? decimal_of(bound) : decimal_of(static_cast<double>(bound));
  };
  const Decimal first = decimal(low);
  const Decimal last =
      std::isinf(high) ? Decimal{std::string(std::max(kMostDigits, first.whole.size() + 1), '9')}
                       : decimal(high);
  const size_t zeros = last.fraction.empty() ? 0 : last.fraction.find_first_not_of('0');
  const size_t fraction_digits = is_integer ? 0 : zeros + kMostDigits;
  return texts.text(decimals_between(first, last, fraction_digits, rules.budget()));
}

}  // namespace

const Rule* number_rule(Interval interval, bool is_integer, RuleSet& rules, TextRules& texts) {
  if (!is_integer && interval == Interval{})
    return texts.text(automaton_of_pattern(kAnyNumber, rules.budget()));
  const Interval positive = interval & Interval{.low = 0};
  const Interval negated = Interval{-interval.high, -interval.low} &
                           Interval{.low = std::numeric_limits<double>::denorm_min()};
  return rules.one_of(
      {unsigned_rule(positive, is_integer, rules, texts),
       rules.sequence({rules.bytes("-"), unsigned_rule(negated, is_integer, rules, texts)})});
}

}  // namespace troupe::core::masking
