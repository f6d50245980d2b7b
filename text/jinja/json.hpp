#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/value.hpp"

namespace troupe::core::jinja {

// No string of it is trusted. Text that is not JSON is an InputError.
Value from_json(std::string_view json);

// The keywords of Python's json.dumps.
struct JsonStyle {
  bool is_ascii = false;
  bool sorts_keys = false;
  std::optional<Text> indent;
  Text between_items = trusted(", ");
  Text after_key = trusted(": ");
};

Text to_json(const Value& value, const JsonStyle& style = {});

}  // namespace troupe::core::jinja
