#include "compute/kernels/convert_text.hpp"

#include <cmath>
#include <string_view>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/parse_number.hpp"
#include "compute/kernels/arithmetic.hpp"

namespace troupe::core {
namespace {

std::string printed_number(const Tensor& numbers, int64_t index) {
  if (numbers.type() == kUint64) return std::to_string(numbers.data<uint64_t>()[index]);
  if (!is_float(numbers.type())) return std::to_string(integer_at(numbers, index));
  const double number = number_at(numbers, index);
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
  if (numbers.type() == kFloat64) return fmt::format("{}", number);
  return fmt::format("{}", static_cast<float>(number));
}

// Without the spaces and the plus sign that parse_number() refuses.
std::string_view bare_number(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (text.starts_with('+')) text.remove_prefix(1);
  return text;
}

double parsed_real(std::string_view text) {
  constexpr size_t kLongestShown = 40;
  const std::optional<double> number = parse_number<double>(text);
  if (!number)
    throw InputError("\"{}\" is not a number that float64 can hold", text.substr(0, kLongestShown));
  return *number;
}

int64_t parsed_whole(std::string_view text) {
  if (const auto number = parse_number<int64_t>(text)) return *number;
  if (const auto number = parse_number<uint64_t>(text)) return *number;
  return arithmetic::truncate<int64_t>(parsed_real(text));
}

}  // namespace

void print_numbers(const Tensor& numbers, Tensor& texts) {
  for (int64_t i = 0; i < numbers.size(); ++i)
    texts.mutable_data<std::string>()[i] = printed_number(numbers, i);
}

Tensor parsed_numbers(const Tensor& texts, bool whole) {
  Tensor numbers(whole ? kInt64 : kFloat64, texts.shape());
  for (int64_t i = 0; i < texts.size(); ++i) {
    const std::string_view text = bare_number(texts.data<std::string>()[i]);
    if (whole)
      numbers.mutable_data<int64_t>()[i] = parsed_whole(text);
    else
      numbers.mutable_data<double>()[i] = parsed_real(text);
  }
  return numbers;
}

}  // namespace troupe::core
