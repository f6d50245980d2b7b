#include "base/error.hpp"
#include "cli/commands.hpp"
#include "server/http/json_tokens.hpp"
#include "server/inference_protocol/json_tensor.hpp"

namespace troupe::cli {
namespace {

// Whether it can only have been meant as a file's name.
bool is_no_json(const std::string& text) {
  for (const char* word : {"true", "false", "null", "NaN", "Infinity"})
    if (text.starts_with(word)) return false;
  return text.find_first_of("[{\"-0123456789 \t\r\n") != 0;
}

Sequence parse_sequence(server::JsonTokens tokens, ElementType type) {
  const auto malformed = [] { return core::InputError("a sequence is a list of tensors"); };
  if (!tokens.take('[')) throw malformed();
  Sequence items;
  while (!tokens.take(']')) {
    if (!items.empty() && !tokens.take(',')) throw malformed();
    items.push_back(server::read_json_tensor(tokens.next_value(), type));
  }
  if (!tokens.has_ended()) throw malformed();
  return items;
}

Value parse_json(const std::string& text, const ValueType& type) {
  if (is_no_json(text))
    throw core::InputError("{} is neither JSON nor the name of a .npy or .pb file", text);
  if (server::JsonTokens tokens(text); tokens.next() == "null" && tokens.has_ended()) return None();
  if (!type.element) throw core::InputError("the model declares no type for it, so give a file");
  if (type.is_sequence) return parse_sequence(server::JsonTokens(text), *type.element);
  return server::read_json_tensor(text, *type.element);
}

}  // namespace

Value parse_literal(const std::string& text, const Port& port) {
  try {
    return parse_json(text, port.type);
  } catch (const std::runtime_error& error) {
    throw core::InputError("input \"{}\" ({}): {}", port.name, to_string(port.type), error.what());
  }
}

}  // namespace troupe::cli
