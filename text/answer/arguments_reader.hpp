#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "text/answer/unread_text.hpp"

namespace troupe::core::answer {

// Turns a call's arguments, in the notation that a family writes them in, into JSON.
class ArgumentsReader {
 public:
  virtual ~ArgumentsReader() = default;

  // Takes a little of the text, and gives the JSON that is certain with it.
  virtual std::string step(UnreadText& text) = 0;
  virtual bool is_over() const = 0;
};

// `schema` is that of the tool's parameters, and outlives the reader.
std::unique_ptr<ArgumentsReader> json_arguments(const Json& schema);
std::unique_ptr<ArgumentsReader> gemma_arguments(const Json& schema);
std::unique_ptr<ArgumentsReader> xml_arguments(const Json& schema);

// As it is written between the quotes of a JSON string.
inline std::string escaped(std::string_view text) {
  const std::string quoted = to_line(text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace troupe::core::answer
