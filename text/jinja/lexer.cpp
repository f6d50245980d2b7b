#include "text/jinja/lexer.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "text/jinja/escapes.hpp"
#include "text/jinja/strings.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Every line ends in \n, but for the last.
std::string with_plain_lines(std::string_view source) {
  std::string text = tokenization::replaced(source, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Token> run() {
    try {
      while (read_data()) {
        if (take("{#"))
          skip_comment();
        else
          read_tag();
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", line_));
    }
    add(Token::Kind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  void add(Token::Kind kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), line_});
  }

  std::string_view advance(size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    line_ += std::ranges::count(passed, '\n');
    rest_.remove_prefix(passed.size());
    return passed;
  }

  bool take(std::string_view wanted) {
    return rest_.starts_with(wanted) && !advance(wanted.size()).empty();
  }

  void skip_space() { advance(rest_.size() - without_leading_space(rest_).size()); }

  size_t start_of_tag() const {
    size_t place = rest_.find('{');
    while (place != kNowhere && rest_.substr(place + 1, 1).find_first_of("{%#") == kNowhere)
      place = rest_.find('{', place + 1);
    return place;
  }

  // Whether a tag follows it.
  bool read_data() {
    const bool starts_line = rest_.size() == source_.size() || *(rest_.data() - 1) == '\n';
    std::string_view data = advance(start_of_tag());
    const std::string_view sign = rest_.substr(std::min<size_t>(2, rest_.size()), 1);
    if (sign == "-") {
      data = without_trailing_space(data);
    } else if (sign != "+" && !rest_.empty() && !rest_.starts_with("{{")) {
      const size_t last_line = data.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) && without_leading_space(data.substr(last_line)).empty())
        data = data.substr(0, last_line);
    }
    if (!data.empty()) add(Token::Kind::kData, data);
    return !rest_.empty();
  }

  void skip_sign() { take("-") || take("+"); }

  // Takes it with its sign and the white space that goes with it, if it comes next.
  bool take_closing(const std::string& closing) {
    if (take("-" + closing)) {
      skip_space();
      return true;
    }
    if (closing == "}}") return take(closing);
    return take("+" + closing) || take(closing + "\n") || take(closing);
  }

  void skip_comment() {
    skip_sign();
    if (rest_.find("#}") == kNowhere) throw ModelError("a comment does not end");
    while (!take_closing("#}")) advance(1);
  }

  void read_tag() {
    const std::string closing = rest_.starts_with("{{") ? "}}" : "%}";
    add(Token::Kind::kSymbol, advance(2));
    skip_sign();
    open_braces_ = 0;
    for (skip_space(); open_braces_ > 0 || !take_closing(closing); skip_space()) {
      if (rest_.empty()) throw ModelError("a tag lacks its {}", closing);
      read_token();
    }
    add(Token::Kind::kSymbol, closing);
  }

  bool is_digit_at(size_t place) const {
    return place < rest_.size() && std::isdigit(static_cast<unsigned char>(rest_[place])) != 0;
  }

  size_t end_of_digits(size_t place) const {
    return std::min(rest_.find_first_not_of("0123456789_", place), rest_.size());
  }

  size_t size_of_number() const {
    size_t end = end_of_digits(0);
    // In pairs.0.1, each number is an index.
    if (*(rest_.data() - 1) == '.') return end;
    if (rest_.substr(end).starts_with('.') && is_digit_at(end + 1)) end = end_of_digits(end + 1);
    for (const std::string_view exponent : {"e", "e+", "e-", "E", "E+", "E-"})
      if (rest_.substr(end).starts_with(exponent) && is_digit_at(end + exponent.size()))
        return end_of_digits(end + exponent.size());
    return end;
  }

  size_t size_of_name() const {
    const auto belongs = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
    return std::ranges::find_if_not(rest_, belongs) - rest_.begin();
  }

  void read_string() {
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) throw ModelError("a string does not end");
    add(Token::Kind::kString, unescaped(rest_.substr(1, end - 1)));
    advance(end + 1);
  }

  void read_token() {
    if (is_digit_at(0)) return add(Token::Kind::kNumber, advance(size_of_number()));
    if (size_of_name() > 0) return add(Token::Kind::kName, advance(size_of_name()));
    if (rest_.starts_with('"') || rest_.starts_with('\'')) return read_string();
    for (const std::string_view pair : {"//", "**", "==", "!=", "<=", ">="})
      if (take(pair)) return add(Token::Kind::kSymbol, pair);
    if (std::string_view("+-*/%~<>=.,:|()[]{}").find(rest_[0]) == kNowhere)
      throw ModelError("\"{}\" is unexpected", tokenization::first_character(rest_));
    if (rest_.starts_with('{')) ++open_braces_;
    if (rest_.starts_with('}')) --open_braces_;
    add(Token::Kind::kSymbol, advance(1));
  }

  std::string_view source_;
  std::string_view rest_;
  int line_ = 1;
  int open_braces_ = 0;  // within a dict, }} does not end the tag
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  return Lexer(with_plain_lines(source)).run();
}

}  // namespace troupe::core::jinja
