#pragma once

#include <list>
#include <optional>
#include <string_view>

#include "text/jinja/arguments.hpp"

namespace troupe::core::jinja {

// These throw if there is none of that name.
Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments);
bool passes_test(std::string_view name, const Value& subject, const Arguments& arguments);

// The filters that take a string or a number, and those that take something iterable.
const Builtins& scalar_filters();
const Builtins& sequence_filters();

// Bound to its subject; nothing if Python has no such method.
std::optional<Value> method_of(const Value& subject, const Value& name);

using Namespaces = std::list<Dict, Budgeted<Dict>>;

// Jinja's and transformers' functions. The namespaces that they make go into `namespaces`.
Dict global_functions(Namespaces& namespaces);

}  // namespace troupe::core::jinja
