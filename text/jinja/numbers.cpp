#include "text/jinja/numbers.hpp"

#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.hpp"

namespace troupe::core::jinja {
namespace {

// Leaving out the lowest number lets every one be negated.
constexpr Integer kLargestInteger = ~(static_cast<unsigned __int128>(1) << 127);

[[noreturn]] void refuse_large_integer() {
  throw LimitError("integers of more than 128 bits are not implemented");
}

bool is_digit_at(std::string_view text, size_t place) {
  return place < text.size() && std::isdigit(static_cast<unsigned char>(text[place])) != 0;
}

// Without a plus sign, and without underscores between digits.
std::string bare_number(std::string_view text) {
  Budget::spend(text.size());
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string bare;
  for (size_t i = 0; i < text.size(); ++i)
    if (text[i] != '_' || !is_digit_at(text, i - 1) || !is_digit_at(text, i + 1)) bare += text[i];
  return bare;
}

}  // namespace

std::optional<Integer> parse_integer(std::string_view text) {
  const std::string bare = bare_number(text);
  const bool is_negative = bare.starts_with('-');
  const std::string_view digits = std::string_view(bare).substr(is_negative ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos)
    return std::nullopt;
  Integer number = 0;
  for (const char digit : digits) number = checked_sum(checked_product(number, 10), digit - '0');
  return is_negative ? -number : number;
}

std::optional<double> parse_float(std::string_view text) {
  const std::string bare = bare_number(text);
  // The wider type makes what is out of range infinite or zero.
  long double wide = 0;
  double number = 0;
  const char* end = bare.data() + bare.size();
  const auto [stop, error] = std::from_chars(bare.data(), end, number);
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc()) return number;
  if (std::from_chars(bare.data(), end, wide).ec != std::errc()) return std::nullopt;
  return static_cast<double>(wide);
}

std::string float_text(double number) {
  if (std::isnan(number)) return "nan";
  const std::string text = fmt::format("{}", number);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

Integer checked_sum(Integer left, Integer right) {
  Integer sum = 0;
  if (__builtin_add_overflow(left, right, &sum) || sum < -kLargestInteger) refuse_large_integer();
  return sum;
}

Integer checked_product(Integer left, Integer right) {
  Integer product = 0;
  if (__builtin_mul_overflow(left, right, &product) || product < -kLargestInteger)
    refuse_large_integer();
  return product;
}

Integer truncated(double number) {
  if (!(std::abs(number) < static_cast<double>(kLargestInteger))) refuse_large_integer();
  return static_cast<Integer>(number);
}

}  // namespace troupe::core::jinja
