#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.hpp"

namespace troupe::core::onnx {

// The tokens of ONNX's text syntax. White space and comments between them are skipped. To look
// ahead, read from a copy.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  // Such as "line 3, column 14": the token last read or looked at.
  std::string place() const;
  [[noreturn]] void refuse(std::string_view expected);

  bool at_end();
  char peek();  // '\0' at the end
  bool at_name();
  bool at_number();
  std::string_view peek_word();  // empty unless an identifier is next

  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);
  // Items with commas between them, and perhaps after the last, up to and including `close`.
  void each_until(std::string_view close, FunctionRef<void()> read_item);

  std::string_view word();
  std::string quoted();
  std::string name();  // a word, or anything in quotes
  // An operator with its domain and overload. onnx.printer never quotes these, whatever they hold.
  std::string_view operator_name();
  std::string_view number();
  int64_t integer();

 private:
  std::string_view rest();
  std::string_view take(size_t count);

  std::string_view text_;
  size_t position_ = 0;
  size_t token_start_ = 0;
};

// These take what Scanner::number() gave, and throw if it is not of their kind or out of range.
bool is_integer_literal(std::string_view number);
int64_t integer_literal(std::string_view number);
uint64_t unsigned_literal(std::string_view number);
double real_literal(std::string_view number);

}  // namespace troupe::core::onnx
