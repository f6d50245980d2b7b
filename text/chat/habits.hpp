#pragma once

#include <set>
#include <string_view>

#include "base/function_ref.hpp"
#include "text/chat/request.hpp"

namespace troupe::core::chat {

// Where clients may write a message in several ways, the ways that a template understands.
struct Habits {
  bool knows_developer = false;                 // the role
  bool takes_null_content = false;              // beside tool calls
  bool takes_arguments_as_text = false;         // those of a tool call, rather than as a mapping
  std::set<std::string_view> roles_with_parts;  // whose content may be a list of text parts
};

// Nothing declares them, so this tries the template on small chats.
Habits find_habits(std::string_view source, FunctionRef<jinja::Text(const Request&)> render);

}  // namespace troupe::core::chat
