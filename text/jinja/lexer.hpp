#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe::core::jinja {

struct Token {
  enum class Kind {
    kData,    // text outside any tag
    kSymbol,  // an operator, a bracket, or what opens or closes a tag: {{ }} {% %}
    kName,
    kString,  // without its quotes and escapes
    kNumber,
    kEnd,
  };

  Kind kind;
  std::string text;
  int line;
};

// Drops comments, and the white space that Jinja does with trim_blocks and lstrip_blocks. The last
// token is a kEnd. Errors give the line.
std::vector<Token> tokenize(std::string_view source);

}  // namespace troupe::core::jinja
