// The operators that compute, and the table of all operators.

#include <cmath>

#include "base/error.hpp"
#include "text/jinja/numbers.hpp"
#include "text/jinja/operators.hpp"
#include "text/jinja/printing.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core::jinja {
namespace {

bool are_whole(const Value& left, const Value& right) {
  return left.is_whole() && right.is_whole();
}

double real(const Value& value) {
  return static_cast<double>(value.number());
}

bool is_list_or_tuple(const Value& value) {
  return value.is(SequenceKind::kList) || value.is(SequenceKind::kTuple);
}

void expect_divisor(const Value& value) {
  if (value.number() == 0) throw ModelError("a number is divided by zero");
}

Value add_strings(const Value& left, const Value& right) {
  const bool is_markup = left.is_markup() || right.is_markup();
  Text sum;
  for (const Value* term : {&left, &right}) {
    if (is_markup && !term->is_markup())
      sum.append(html_escaped(term->text()));
    else
      sum.append(term->text());
  }
  const Value result = std::move(sum);
  return is_markup ? result.as_markup() : result;
}

Value repeated(const Value& value, int64_t count) {
  if (value.length() == 0) return value;
  if (value.is<Text>()) {
    Text text;
    for (int64_t i = 0; i < count; ++i) text.append(value.text());
    return text;
  }
  const Sequence& once = *value.get_if<Sequence>();
  Values elements;
  for (int64_t i = 0; i < count; ++i)
    elements.insert(elements.end(), once.elements.begin(), once.elements.end());
  return {std::move(elements), once.kind};
}

Value subtract(const Value& left, const Value& right) {
  if (are_whole(left, right)) return checked_sum(left.whole(), -right.whole());
  return real(left) - real(right);
}

Value divide(const Value& left, const Value& right) {
  expect_divisor(right);
  return real(left) / real(right);
}

Value floor_divide(const Value& left, const Value& right) {
  expect_divisor(right);
  if (!are_whole(left, right)) {
    const double multiple = real(left) - real(remainder(left, right));
    return std::copysign(std::round(multiple / real(right)), real(left) / real(right));
  }
  const Integer quotient = left.whole() / right.whole();
  const bool is_rounded_up =
      left.whole() % right.whole() != 0 && (left.whole() < 0) != (right.whole() < 0);
  return is_rounded_up ? quotient - 1 : quotient;
}

Value power(const Value& left, const Value& right) {
  if (right.number() < 0) expect_divisor(left);
  if (!are_whole(left, right) || right.whole() < 0) {
    const double result = std::pow(real(left), real(right));
    if (!std::isfinite(result)) throw ModelError("a power is no finite real number");
    return result;
  }
  Integer result = 1;
  for (Integer i = 0; i < right.whole(); ++i) {
    Budget::spend();
    result = checked_product(result, left.whole());
  }
  return result;
}

Value concatenate(const Value& left, const Value& right) {
  Text text;
  print(text, left);
  print(text, right);
  return text;
}

}  // namespace

Value add(const Value& left, const Value& right) {
  if (are_whole(left, right)) return checked_sum(left.whole(), right.whole());
  if (left.is_number() && right.is_number()) return real(left) + real(right);
  if (left.is<Text>() && right.is<Text>()) return add_strings(left, right);
  if (!is_list_or_tuple(left) || !right.is(left.get_if<Sequence>()->kind))
    throw ModelError("{} cannot be added to {}", right.description(), left.description());
  Values elements = left.elements();
  const Sequence& more = *right.get_if<Sequence>();
  elements.insert(elements.end(), more.elements.begin(), more.elements.end());
  return {std::move(elements), more.kind};
}

Value multiply(const Value& left, const Value& right) {
  if (left.is<Text>() || is_list_or_tuple(left)) return repeated(left, right.index());
  if (right.is<Text>() || is_list_or_tuple(right)) return repeated(right, left.index());
  if (are_whole(left, right)) return checked_product(left.whole(), right.whole());
  return real(left) * real(right);
}

// It has the divisor's sign.
Value remainder(const Value& left, const Value& right) {
  if (left.is<Text>()) return percent_formatted(left.text(), right);
  expect_divisor(right);
  if (are_whole(left, right)) {
    const Integer rest = left.whole() % right.whole();
    return rest != 0 && (rest < 0) != (right.whole() < 0) ? rest + right.whole() : rest;
  }
  const double rest = std::fmod(real(left), real(right));
  if (rest == 0) return std::copysign(0.0, real(right));
  return (rest < 0) != (real(right) < 0) ? rest + real(right) : rest;
}

Operator binary_operator(std::string_view spelling) {
  using Operand = const Value&;
  static const std::map<std::string_view, Operator> kOperators = {
      {"+", add},
      {"-", subtract},
      {"*", multiply},
      {"/", divide},
      {"//", floor_divide},
      {"%", remainder},
      {"**", power},
      {"~", concatenate},
      {"==", [](Operand left, Operand right) -> Value { return are_equal(left, right); }},
      {"!=", [](Operand left, Operand right) -> Value { return !are_equal(left, right); }},
      {"<", [](Operand left, Operand right) -> Value { return is_lt(compare(left, right)); }},
      {"<=", [](Operand left, Operand right) -> Value { return is_lteq(compare(left, right)); }},
      {">", [](Operand left, Operand right) -> Value { return is_gt(compare(left, right)); }},
      {">=", [](Operand left, Operand right) -> Value { return is_gteq(compare(left, right)); }},
      {"in", [](Operand left, Operand right) -> Value { return contains(right, left); }},
      {"not in", [](Operand left, Operand right) -> Value { return !contains(right, left); }}};
  return kOperators.at(spelling);
}

}  // namespace troupe::core::jinja
