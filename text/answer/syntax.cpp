#include "text/answer/syntax.hpp"

#include <algorithm>
#include <string>

#include "text/tokenizer/characters.hpp"

namespace troupe::core::answer {
namespace {

template <class Syntax>
const Syntax& first_that_fits(const std::vector<Syntax>& syntaxes, std::string_view source) {
  const std::string unescaped = tokenization::replaced(source, "\\\"", "\"");
  return *std::ranges::find_if(syntaxes, [&](const Syntax& syntax) {
    return std::ranges::all_of(syntax.signs, [&](std::string_view sign) {
      return unescaped.find(sign) != std::string::npos;
    });
  });
}

}  // namespace

const ReasoningSyntax& reasoning_syntax_of(std::string_view source) {
  static const std::vector<ReasoningSyntax> kSyntaxes = reasoning_syntaxes();
  return first_that_fits(kSyntaxes, source);
}

const CallSyntax& call_syntax_of(std::string_view source) {
  static const std::vector<CallSyntax> kSyntaxes = call_syntaxes();
  return first_that_fits(kSyntaxes, source);
}

}  // namespace troupe::core::answer
