#pragma once

#include <algorithm>
#include <initializer_list>

#include "base/error.hpp"
#include "text/jinja/lexer.hpp"
#include "text/jinja/value.hpp"

namespace troupe::core::jinja {

// A parser's place among the tokens. A word is a name or a symbol.
class TokenStream {
 public:
  using Words = std::initializer_list<std::string_view>;

  explicit TokenStream(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(place_ + ahead, tokens_.size() - 1)];
  }

  bool is_at(Token::Kind kind) const { return peek().kind == kind; }

  bool is_at(std::string_view word, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) &&
           token.text == word;
  }

  bool is_at_any(Words words, size_t ahead = 0) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return is_at(word, ahead); });
  }

  const std::string& take() {
    const std::string& text = peek().text;
    ++place_;
    return text;
  }

  bool take_if(std::string_view word) {
    if (!is_at(word)) return false;
    take();
    return true;
  }

  void expect(std::string_view word) {
    if (!take_if(word)) fail_for(fmt::format("\"{}\"", word));
  }

  Value expect_name() {
    if (!is_at(Token::Kind::kName)) fail_for("a name");
    return trusted(take());
  }

  [[noreturn]] void fail_for(std::string_view wanted) const {
    if (is_at(Token::Kind::kEnd)) throw ModelError("it ends where {} is expected", wanted);
    throw ModelError("{} is expected, not \"{}\"", wanted, peek().text);
  }

  // Held by each parsing function that may call itself.
  Nesting nest() { return {depth_, kMostDepth}; }

 private:
  static constexpr int kMostDepth = 64;

  std::vector<Token> tokens_;
  size_t place_ = 0;
  int depth_ = 0;
};

}  // namespace troupe::core::jinja
