#pragma once

#include <string_view>

#include "text/jinja/value.hpp"

namespace troupe::core::chat {

// What a template is given of a chat request.
struct Request {
  jinja::Values messages;
  jinja::Dict variables;  // tools, add_generation_prompt and the rest
  bool continues_last_message = false;

  bool has_tools() const { return !variables.find("tools")->is<jinja::None>(); }
};

// Members that have no bearing on the prompt, such as "model", are passed over.
Request read_request(std::string_view json);

// Undefined if it is missing or null, or if `object` is no object.
jinja::Value member_of(const jinja::Value& object, std::string_view name);

}  // namespace troupe::core::chat
