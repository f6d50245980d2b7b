#include "formats/onnx/scanner.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace troupe::core::onnx {
namespace {

// How much of a token an error shows.
constexpr size_t kLongestQuote = 24;

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

// The bytes of other scripts count as letters.
bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) ||
         static_cast<uint8_t>(c) >= 0x80;
}

bool names_a_number(std::string_view word) {
  const auto is = [&](std::string_view name) {
    constexpr char kLowerCaseBit = 'a' - 'A';
    return std::ranges::equal(word, name, {}, [](char c) -> char { return c | kLowerCaseBit; });
  };
  return is("inf") || is("infinity") || is("nan");
}

template <class T>
T literal_as(std::string_view number, std::string_view kind) {
  const std::string_view digits = number.substr(number.starts_with('+') ? 1 : 0);
  T value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc::result_out_of_range)
    throw ModelError("{} is out of range", number.substr(0, kLongestQuote));
  if (error != std::errc() || end != digits.data() + digits.size())
    throw ModelError("expected {}, found \"{}\"", kind, number.substr(0, kLongestQuote));
  return value;
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(without_byte_order_mark(text)) {}

std::string Scanner::place() const {
  const std::string_view before = text_.substr(0, token_start_);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char c) { return (c & 0xC0) != 0x80; };
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                     std::ranges::count_if(line, starts_character) + 1);
}

void Scanner::refuse(std::string_view expected) {
  if (at_end()) throw ModelError("expected {}, found the end of the text", expected);
  if (peek() >= 0 && peek() < ' ')
    throw ModelError("expected {}, found the byte {}", expected, static_cast<int>(peek()));
  const std::string_view token = rest().substr(0, std::max<size_t>(peek_word().size(), 1));
  throw ModelError("expected {}, found \"{}\"", expected, token.substr(0, kLongestQuote));
}

std::string_view Scanner::rest() {
  while (true) {
    position_ = std::min(text_.find_first_not_of(" \t\r\n\f\v", position_), text_.size());
    if (position_ == text_.size() || text_[position_] != '#') break;
    position_ = text_.find('\n', position_);
  }
  token_start_ = position_;
  return text_.substr(position_);
}

std::string_view Scanner::take(size_t count) {
  const std::string_view token = text_.substr(position_, count);
  position_ += token.size();
  return token;
}

bool Scanner::at_end() {
  return rest().empty();
}

char Scanner::peek() {
  return at_end() ? '\0' : text_[position_];
}

bool Scanner::at_name() {
  return peek() == '"' || (is_word_character(peek()) && !is_digit(peek()));
}

bool Scanner::at_number() {
  const char c = peek();
  return is_digit(c) || c == '-' || c == '+' || c == '.' || names_a_number(peek_word());
}

std::string_view Scanner::peek_word() {
  if (is_digit(peek())) return {};
  const std::string_view text = rest();
  return {text.begin(), std::ranges::find_if_not(text, is_word_character)};
}

bool Scanner::accept(std::string_view symbol) {
  if (!rest().starts_with(symbol)) return false;
  take(symbol.size());
  return true;
}

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) refuse(fmt::format("\"{}\"", symbol));
}

void Scanner::each_until(std::string_view close, FunctionRef<void()> read_item) {
  while (!accept(close)) {
    read_item();
    if (accept(",")) continue;
    if (!accept(close)) refuse(fmt::format("\",\" or \"{}\"", close));
    return;
  }
}

std::string_view Scanner::word() {
  const size_t size = peek_word().size();
  if (size == 0) refuse("a name");
  return take(size);
}

std::string Scanner::quoted() {
  if (!accept("\"")) refuse("a string in quotes");
  std::string text;
  for (std::string_view c = take(1); c != "\""; c = take(1)) {
    if (c == "\\") c = take(1);
    if (c.empty()) throw ModelError("this string has no closing quote");
    text += c;
  }
  return text;
}

std::string Scanner::name() {
  return peek() == '"' ? quoted() : std::string(word());
}

std::string_view Scanner::operator_name() {
  if (peek_word().empty()) refuse("an operator");
  return take(rest().find_first_of(" \t\r\n#<>(){},="));
}

std::string_view Scanner::number() {
  if (!at_number()) refuse("a number");
  const std::string_view text = rest();
  const auto continues = [](char c) {
    return is_word_character(c) || c == '.' || c == '-' || c == '+';
  };
  return take(std::ranges::find_if_not(text, continues) - text.begin());
}

int64_t Scanner::integer() {
  return integer_literal(number());
}

bool is_integer_literal(std::string_view number) {
  return number.find_first_not_of("+-0123456789") == std::string_view::npos;
}

int64_t integer_literal(std::string_view number) {
  return literal_as<int64_t>(number, "an integer");
}

uint64_t unsigned_literal(std::string_view number) {
  return literal_as<uint64_t>(number, "an integer without a sign");
}

double real_literal(std::string_view number) {
  return literal_as<double>(number, "a number");
}

}  // namespace troupe::core::onnx
