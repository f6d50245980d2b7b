#pragma once

#include "text/jinja/arguments.hpp"

// Values as Python shows them. Strings keep their trust, and what is put around them is trusted.
namespace troupe::core::jinja {

// As str() does.
void print(Text& output, const Value& value);
Value printed(const Value& value);

// The operator %, with %s, %d and %%.
Text percent_formatted(const Text& format, const Value& values);
// The method format, with {}, {0} and {name}.
Text brace_formatted(const Text& format, const Arguments& arguments);

}  // namespace troupe::core::jinja
