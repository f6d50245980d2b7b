#include "text/jinja/expression_parser.hpp"

#include "text/jinja/numbers.hpp"

namespace troupe::core::jinja {
namespace {

using Kind = Expression::Kind;

// A chain such as a + b + c deepens the tree, though not the parser's stack.
constexpr int kDeepestExpression = 256;

void add_operand(Expression& expression, Expression operand) {
  if (operand.depth == kDeepestExpression)
    throw LimitError("an expression nests more than {} deep", kDeepestExpression);
  expression.depth = std::max(expression.depth, operand.depth + 1);
  expression.operands.push_back(std::move(operand));
}

template <class... Operands>
Expression made_of(Kind kind, Value value, Operands... operands) {
  Expression expression{kind, std::move(value)};
  (add_operand(expression, std::move(operands)), ...);
  return expression;
}

Expression constant(Value value) {
  return {Kind::kConstant, std::move(value)};
}

Expression operation(Operator apply, Expression left, Expression right) {
  Expression expression = made_of(Kind::kArithmetic, {}, std::move(left), std::move(right));
  expression.operators = {apply};
  return expression;
}

// Unlike a product, a sign takes no string or list.
Value apply_sign(const Value& sign, const Value& number) {
  if (!number.is_number()) number.fail_as("a number");
  return multiply(sign, number);
}

}  // namespace

Expression ExpressionParser::expressions() {
  Expression first = conditional();
  if (!tokens_.is_at(",")) return first;
  Expression tuple = made_of(Kind::kTuple, {}, std::move(first));
  while (tokens_.take_if(",") && !tokens_.is_at_any({")", "}}", "%}"}))
    add_operand(tuple, conditional());
  return tuple;
}

Expression ExpressionParser::conditional() {
  const Nesting nesting = tokens_.nest();
  Expression result = disjunction();
  while (tokens_.take_if("if")) {
    Expression condition = disjunction();
    Expression otherwise = tokens_.take_if("else") ? conditional() : constant(Undefined());
    result = made_of(Kind::kConditional, {}, std::move(condition), std::move(result),
                     std::move(otherwise));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (tokens_.take_if("or")) result = made_of(Kind::kOr, {}, std::move(result), conjunction());
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (tokens_.take_if("and")) result = made_of(Kind::kAnd, {}, std::move(result), negation());
  return result;
}

Expression ExpressionParser::negation() {
  if (!tokens_.take_if("not")) return comparison();
  const Nesting nesting = tokens_.nest();
  return made_of(Kind::kNot, {}, negation());
}

Expression ExpressionParser::comparison() {
  const auto is_at_operator = [&] {
    return tokens_.is_at_any({"==", "!=", "<", "<=", ">", ">=", "in"}) ||
           (tokens_.is_at("not") && tokens_.is_at("in", 1));
  };
  Expression first = sum();
  if (!is_at_operator()) return first;
  Expression chain = made_of(Kind::kComparison, {}, std::move(first));
  while (is_at_operator()) {
    const std::string negating = tokens_.take_if("not") ? "not " : "";
    chain.operators.push_back(binary_operator(negating + tokens_.take()));
    add_operand(chain, sum());
  }
  return chain;
}

Expression ExpressionParser::sum() {
  return arithmetic({"+", "-"}, &ExpressionParser::concatenation);
}

Expression ExpressionParser::concatenation() {
  return arithmetic({"~"}, &ExpressionParser::product);
}

Expression ExpressionParser::product() {
  return arithmetic({"*", "/", "//", "%"}, &ExpressionParser::power);
}

Expression ExpressionParser::power() {
  return arithmetic({"**"}, &ExpressionParser::with_filters);
}

Expression ExpressionParser::arithmetic(TokenStream::Words spellings, Level next) {
  Expression result = (this->*next)();
  while (tokens_.is_at_any(spellings)) {
    const Operator apply = binary_operator(tokens_.take());
    result = operation(apply, std::move(result), (this->*next)());
  }
  return result;
}

Expression ExpressionParser::with_filters() {
  Expression result = signed_term();
  while (tokens_.is_at_any({"|", "is"}))
    result = tokens_.take() == "|" ? filtered(std::move(result)) : tested(std::move(result));
  return result;
}

Expression ExpressionParser::signed_term() {
  if (!tokens_.is_at_any({"-", "+"})) return with_suffixes(primary());
  const Nesting nesting = tokens_.nest();
  const Integer sign = tokens_.take() == "-" ? -1 : 1;
  return operation(apply_sign, constant(sign), signed_term());
}

Expression ExpressionParser::with_suffixes(Expression subject) {
  while (tokens_.is_at_any({".", "[", "("})) {
    if (tokens_.is_at("("))
      subject = called(Kind::kCall, {}, std::move(subject));
    else if (tokens_.take() == "[")
      subject = subscripted(std::move(subject));
    else if (tokens_.is_at(Token::Kind::kNumber))
      subject = made_of(Kind::kItem, {}, std::move(subject), number());
    else
      subject = made_of(Kind::kAttribute, tokens_.expect_name(), std::move(subject));
  }
  return subject;
}

Expression ExpressionParser::primary() {
  if (tokens_.is_at(Token::Kind::kName)) return named();
  if (tokens_.is_at(Token::Kind::kNumber)) return number();
  if (tokens_.is_at(Token::Kind::kString)) {
    Text text;
    while (tokens_.is_at(Token::Kind::kString)) text.append(tokens_.take());
    return constant(std::move(text));
  }
  Expression result;
  if (tokens_.take_if("(")) {
    result = tokens_.is_at(")") ? Expression{Kind::kTuple} : expressions();
    tokens_.expect(")");
  } else if (tokens_.take_if("[")) {
    result.kind = Kind::kList;
    each_until("]", [&] { add_operand(result, conditional()); });
  } else if (tokens_.take_if("{")) {
    result.kind = Kind::kDict;
    each_until("}", [&] {
      add_operand(result, conditional());
      tokens_.expect(":");
      add_operand(result, conditional());
    });
  } else {
    tokens_.fail_for("an expression");
  }
  return result;
}

Expression ExpressionParser::filtered(Expression subject) {
  return called(Kind::kFilter, tokens_.expect_name(), std::move(subject));
}

Expression ExpressionParser::tested(Expression subject) {
  const bool is_negated = tokens_.take_if("not");
  Value name = tokens_.expect_name();
  // One argument needs no parentheses, as in "n is divisibleby 3".
  const bool is_bare = tokens_.is_at(Token::Kind::kSymbol)
                           ? tokens_.is_at_any({"[", "{"})
                           : !tokens_.is_at_any({"else", "or", "and"});
  Expression test = called(Kind::kTest, std::move(name), std::move(subject));
  if (is_bare) add_operand(test, with_suffixes(primary()));
  return is_negated ? made_of(Kind::kNot, {}, std::move(test)) : std::move(test);
}

Expression ExpressionParser::subscripted(Expression subject) {
  const auto bound = [&] {
    return tokens_.is_at_any({":", "]"}) ? constant(None()) : conditional();
  };
  Expression result = made_of(Kind::kItem, {}, std::move(subject), bound());
  if (tokens_.take_if(":")) {
    result.kind = Kind::kSlice;
    add_operand(result, bound());
    add_operand(result, tokens_.take_if(":") ? bound() : constant(None()));
  }
  tokens_.expect("]");
  return result;
}

Expression ExpressionParser::called(Kind kind, Value name, Expression subject) {
  Expression call = made_of(kind, std::move(name), std::move(subject));
  if (!tokens_.take_if("(")) return call;
  each_until(")", [&] {
    if (tokens_.is_at_any({"*", "**"}))
      throw ModelError("passing arguments with {} is not implemented", tokens_.take());
    if (!tokens_.is_at("=", 1)) return add_operand(call, conditional());
    const Value keyword = tokens_.expect_name();
    tokens_.expect("=");
    add_operand(call, made_of(Kind::kKeyword, keyword, conditional()));
  });
  return call;
}

Expression ExpressionParser::number() {
  const std::string& spelling = tokens_.take();
  if (const auto whole = parse_integer(spelling)) return constant(*whole);
  if (const auto real = parse_float(spelling)) return constant(*real);
  throw ModelError("\"{}\" is no number", spelling);
}

Expression ExpressionParser::named() {
  const std::string& name = tokens_.take();
  if (name == "true" || name == "True") return constant(true);
  if (name == "false" || name == "False") return constant(false);
  if (name == "none" || name == "None") return constant(None());
  return {Kind::kVariable, trusted(name)};
}

void ExpressionParser::each_until(std::string_view closing, FunctionRef<void()> parse_item) {
  while (!tokens_.is_at(closing)) {
    parse_item();
    if (!tokens_.take_if(",")) break;
  }
  tokens_.expect(closing);
}

}  // namespace troupe::core::jinja
