#include "text/jinja/parser.hpp"

#include <utility>

#include "text/jinja/expression_parser.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {
namespace {

constexpr size_t kLongestTemplate = 1 << 20;

// A function that reads a statement starts after its first word, and stops before its last %}.
class StatementParser {
 public:
  explicit StatementParser(std::string_view source) : tokens_(tokenize(source)) {}

  Body run() {
    try {
      Body body = statements_until({});
      if (!tokens_.is_at(Token::Kind::kEnd)) tokens_.fail_for("the end");
      return body;
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", tokens_.peek().line));
    }
  }

 private:
  using Action = decltype(Statement::action);

  Body statements_until(TokenStream::Words endings) {
    const Nesting nesting = tokens_.nest();
    Body body;
    while (!tokens_.is_at(Token::Kind::kEnd) &&
           !(tokens_.is_at("{%") && tokens_.is_at_any(endings, 1))) {
      const int line = tokens_.peek().line;
      body.push_back({line, statement()});
    }
    return body;
  }

  // From the end of a tag to the first word of one of these, which is left to be taken.
  Body block_until(TokenStream::Words endings) {
    tokens_.take_if(":");
    tokens_.expect("%}");
    Body body = statements_until(endings);
    if (!tokens_.take_if("{%")) tokens_.fail_for(*std::prev(endings.end()));
    return body;
  }

  // One that a break or a continue cannot leave.
  Body closed_block(std::string_view ending) {
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    Body body = block_until({ending});
    tokens_.take();
    is_in_loop_ = was_in_loop;
    return body;
  }

  Action statement() {
    if (tokens_.is_at(Token::Kind::kData)) return Output{{.value = trusted(tokens_.take())}};
    const bool is_output = tokens_.take() == "{{";
    Action action = is_output ? Output{expressions_.expressions()} : tag();
    tokens_.expect(is_output ? "}}" : "%}");
    return action;
  }

  Action tag() {
    if (tokens_.take_if("if")) return if_statement();
    if (tokens_.take_if("for")) return for_statement();
    if (tokens_.take_if("set")) return set_statement();
    if (tokens_.take_if("macro")) return macro_statement();
    if (tokens_.take_if("filter")) return Output{capture(true, "endfilter")};
    // It marks the assistant's words for training, and changes nothing here.
    if (tokens_.take_if("generation")) return Output{capture(false, "endgeneration")};
    if (is_in_loop_ && tokens_.take_if("break")) return Flow::kBreak;
    if (is_in_loop_ && tokens_.take_if("continue")) return Flow::kContinue;
    const bool is_misplaced = tokens_.is_at_any({"break", "continue", "elif", "else"}) ||
                              tokens_.peek().text.starts_with("end");
    throw ModelError("the tag \"{}\" is {}", tokens_.expect_name().text().bytes(),
                     is_misplaced ? "out of place" : "not implemented");
  }

  If if_statement() {
    If choice;
    do {
      choice.branches.push_back(
          {expressions_.disjunction(), block_until({"elif", "else", "endif"})});
    } while (tokens_.take_if("elif"));
    if (tokens_.take_if("else"))
      choice.branches.push_back({{.value = true}, block_until({"endif"})});
    tokens_.take();
    return choice;
  }

  For for_statement() {
    For loop{.target = targets()};
    tokens_.expect("in");
    loop.elements = expressions_.disjunction();
    if (tokens_.take_if("if")) loop.condition = expressions_.conditional();
    if (tokens_.is_at("recursive")) throw ModelError("recursive loops are not implemented");
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    loop.body = block_until({"else", "endfor"});
    is_in_loop_ = was_in_loop;
    if (tokens_.take_if("else")) loop.otherwise = block_until({"endfor"});
    tokens_.take();
    return loop;
  }

  Assignment set_statement() {
    Expression target = targets();
    if (tokens_.take_if("=")) return {std::move(target), expressions_.expressions()};
    return {std::move(target), capture(tokens_.take_if("|"), "endset")};
  }

  Macro macro_statement() {
    Macro macro{.name = tokens_.expect_name()};
    tokens_.expect("(");
    expressions_.each_until(")", [&] {
      const Value& name = macro.parameters.emplace_back(tokens_.expect_name());
      macro.defaults.push_back(tokens_.take_if("=") ? expressions_.conditional()
                                                    : Expression{.value = name.as_missing()});
    });
    macro.body = closed_block("endmacro");
    return macro;
  }

  // What a block prints, through any filters that its tag names.
  Expression capture(bool has_filter, std::string_view ending) {
    Expression result{Expression::Kind::kCapture};
    for (; has_filter; has_filter = tokens_.take_if("|"))
      result = expressions_.filtered(std::move(result));
    Expression* innermost = &result;
    while (!innermost->operands.empty()) innermost = &innermost->operands.front();
    innermost->body = closed_block(ending);
    return result;
  }

  Expression targets() {
    const Nesting nesting = tokens_.nest();
    Expression first = target();
    if (!tokens_.is_at(",")) return first;
    Expression tuple{Expression::Kind::kTuple, {}, {std::move(first)}};
    while (tokens_.take_if(",")) tuple.operands.push_back(target());
    return tuple;
  }

  Expression target() {
    if (tokens_.take_if("(")) {
      Expression inner = targets();
      tokens_.expect(")");
      return inner;
    }
    Expression variable{Expression::Kind::kVariable, tokens_.expect_name()};
    if (!tokens_.take_if(".")) return variable;
    return {Expression::Kind::kAttribute, tokens_.expect_name(), {std::move(variable)}};
  }

  TokenStream tokens_;
  ExpressionParser expressions_{tokens_};
  bool is_in_loop_ = false;
};

}  // namespace

Body parse(std::string_view source) {
  if (source.size() > kLongestTemplate)
    throw LimitError("it is longer than {} bytes", kLongestTemplate);
  if (tokenization::size_of_valid_start(source) < source.size())
    throw ModelError("it is not in UTF-8");
  return StatementParser(source).run();
}

}  // namespace troupe::core::jinja
