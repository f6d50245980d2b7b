#pragma once

#include "base/function_ref.hpp"
#include "text/jinja/syntax.hpp"
#include "text/jinja/token_stream.hpp"

namespace troupe::core::jinja {

// Its functions go from the loosest binding to the tightest.
class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  // One expression, or a tuple of them that needs no parentheses.
  Expression expressions();
  Expression conditional();
  Expression disjunction();
  // The subject with the next filter applied.
  Expression filtered(Expression subject);

  // Calls `parse_item` for each item of a list with commas, and takes the closing bracket.
  void each_until(std::string_view closing, FunctionRef<void()> parse_item);

 private:
  using Level = Expression (ExpressionParser::*)();

  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression with_filters();
  Expression signed_term();
  Expression with_suffixes(Expression subject);
  Expression primary();

  Expression arithmetic(TokenStream::Words spellings, Level next);
  Expression tested(Expression subject);
  Expression subscripted(Expression subject);
  Expression called(Expression::Kind kind, Value name, Expression subject);
  Expression number();
  Expression named();

  TokenStream& tokens_;
};

}  // namespace troupe::core::jinja
