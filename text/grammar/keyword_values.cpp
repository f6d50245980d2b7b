#include "text/grammar/keyword_values.hpp"

#include <cmath>

#include "text/grammar/constraints.hpp"

namespace troupe::core::masking {
namespace {

const std::map<std::string_view, unsigned> kTypesByName = {
    {"null", kNull},       {"boolean", kBoolean},
    {"integer", kInteger}, {"number", kInteger | kFraction},
    {"string", kString},   {"array", kArray},
    {"object", kObject}};

void expect_kind(bool holds, std::string_view kind) {
  if (!holds) throw InputError("it must be {}", kind);
}

unsigned as_type(const Json& name) {
  const auto type = kTypesByName.find(as_string(name));
  if (type == kTypesByName.end()) throw InputError("\"{}\" is no type", shown(name));
  return type->second;
}

}  // namespace

const Json::array_t& as_list(const Json& value) {
  expect_kind(value.is_array(), "a list");
  return value.get_ref<const Json::array_t&>();
}

const Json::object_t& as_object(const Json& value) {
  expect_kind(value.is_object(), "an object");
  return value.get_ref<const Json::object_t&>();
}

const std::string& as_string(const Json& value) {
  expect_kind(value.is_string(), "a string");
  return value.get_ref<const std::string&>();
}

bool as_flag(const Json& value) {
  expect_kind(value.is_boolean(), "true or false");
  return value.get<bool>();
}

long double as_number(const Json& value) {
  expect_kind(value.is_number() && std::isfinite(value.get<double>()), "a number");
  return value.get<long double>();
}

int32_t as_count(const Json& value) {
  expect_kind(type_of(value) == kInteger && as_number(value) >= 0, "a whole number");
  return static_cast<int32_t>(std::min<long double>(as_number(value), kUnbounded));
}

unsigned as_types(const Json& value) {
  if (!value.is_array()) return as_type(value);
  unsigned types = 0;
  for (const Json& name : value) types |= as_type(name);
  return types;
}

std::string canonical_text(const Json& value) {
  if (value.is_number()) return fmt::format("{:a}", value.get<long double>() + 0.0L);
  if (!value.is_structured()) return to_line(value);
  std::set<std::string> members;
  for (const auto& member : value.items())
    members.insert(to_line(member.key()) + ":" + canonical_text(member.value()));
  return fmt::format("{}({})", value.type_name(), fmt::join(members, ","));
}

}  // namespace troupe::core::masking
