#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "text/jinja/value.hpp"

namespace troupe::core::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback;  // without one, it is required
};

// What a call passes to a macro, function, method, filter or test.
struct Arguments {
  Values positional;
  BudgetedVector<std::pair<Value, Value>> named;

  // For each name, what was passed, or null. Throws if anything else was.
  std::vector<const Value*> match(std::span<const std::string_view> names) const;
  void expect_none() const { match({}); }
  // Without the first positional ones.
  Arguments after(size_t count) const;

  template <size_t kCount>
  std::array<Value, kCount> bind(const Parameter (&parameters)[kCount]) const {
    std::array<std::string_view, kCount> names;
    std::ranges::transform(parameters, names.begin(), &Parameter::name);
    const std::vector<const Value*> given = match(names);
    std::array<Value, kCount> values;
    for (size_t i = 0; i < kCount; ++i) values[i] = given[i] ? *given[i] : fallback(parameters[i]);
    return values;
  }

 private:
  static const Value& fallback(const Parameter& parameter);
};

// A method, a filter or a test.
using Builtin = Value (*)(const Value& subject, const Arguments& arguments);
using Builtins = std::map<std::string_view, Builtin>;

}  // namespace troupe::core::jinja
