#include "text/jinja/escapes.hpp"

#include <charconv>

#include <utf8proc.h>

#include "base/error.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {
namespace {

// Takes the digits of a character's number from `rest`: exactly `count`, or in octal up to so many.
void append_numbered(std::string& text, std::string_view& rest, size_t count, int base) {
  const std::string_view digits = rest.substr(0, count);
  uint32_t code_point = 0;
  const size_t used =
      std::from_chars(digits.begin(), digits.end(), code_point, base).ptr - digits.begin();
  if ((base != 8 && used != count) || !utf8proc_codepoint_valid(code_point))
    throw ModelError("the escape with the digits \"{}\" is no character", digits);
  tokenization::append_code_point(text, code_point);
  rest.remove_prefix(used);
}

// `rest` follows a backslash.
void append_escaped(std::string& text, std::string_view& rest) {
  constexpr std::string_view kEscapeNames = "\\'\"abfnrtv";
  constexpr std::string_view kEscaped = "\\'\"\a\b\f\n\r\t\v";
  const char name = rest.front();
  if (name >= '0' && name <= '7') return append_numbered(text, rest, 3, 8);
  rest.remove_prefix(1);
  if (name == 'x') return append_numbered(text, rest, 2, 16);
  if (name == 'u') return append_numbered(text, rest, 4, 16);
  if (name == 'U') return append_numbered(text, rest, 8, 16);
  if (name == 'N') throw ModelError("the escape \\N is not implemented");
  if (const size_t place = kEscapeNames.find(name); place != std::string_view::npos)
    text += kEscaped[place];
  else if (name != '\n')
    text += {'\\', name};
}

}  // namespace

std::string unescaped(std::string_view literal) {
  std::string text;
  while (!literal.empty()) {
    const char next = literal.front();
    literal.remove_prefix(1);
    if (next == '\\' && !literal.empty())
      append_escaped(text, literal);
    else
      text += next;
  }
  return text;
}

}  // namespace troupe::core::jinja
