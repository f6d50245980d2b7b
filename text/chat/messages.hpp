#pragma once

#include <string_view>

#include "text/chat/habits.hpp"

namespace troupe::core::chat {

// The messages in the forms that a template understands. Malformed ones are an InputError.
jinja::Values adapted(const jinja::Values& messages, const Habits& habits);

// An adapted message, with more text at the end of its content.
jinja::Value with_ending(const jinja::Value& message, std::string_view ending);

}  // namespace troupe::core::chat
