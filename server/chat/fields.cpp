#include "server/chat/fields.hpp"

#include <algorithm>

namespace troupe::server {

void expect_only(const JsonObject& object, std::initializer_list<FieldNames> known,
                 const Json& neutral) {
  for (const auto& member : object.members().items()) {
    const std::string& name = member.key();
    const auto has_it = [&](FieldNames names) { return std::ranges::count(names, name) > 0; };
    if (member.value().is_null() || std::ranges::any_of(known, has_it)) continue;
    if (!neutral.contains(name))
      throw bad_request("\"{}\" is not supported", name).about(name, "unsupported_parameter");
    if (neutral[name] != member.value()) refuse_field(name, member.value());
  }
}

void refuse_field(std::string_view name, const Json& value) {
  constexpr size_t kLongestShown = 100;
  throw bad_request("\"{}\" is not supported with the value {}", name,
                    to_line(value).substr(0, kLongestShown))
      .about(name, "unsupported_value");
}

const Json& required(const JsonObject& object, const char* name) {
  const Json* member = object.find(name);
  if (member == nullptr)
    throw bad_request("\"{}\" is missing", name).about(name, "missing_required_parameter");
  return *member;
}

std::string required_text(const JsonObject& object, const char* name) {
  required(object, name);
  return object.text(name).value_or("");
}

std::vector<TextOrIds> texts_or_ids_in(const JsonObject& object, const char* name, size_t most) {
  const Json& given = required(object, name);
  const auto read = [&](const Json& item) -> TextOrIds {
    if (item.is_string()) return {item.get<std::string>()};
    if (!item.is_array() || !std::ranges::all_of(item, &Json::is_number_integer))
      throw bad_request("\"{}\" must be a string, a list of ids, or a list of either", name)
          .about(name);
    return {std::nullopt, item.get<std::vector<int64_t>>()};
  };
  if (!given.is_array() || given.empty() || given[0].is_number()) return {read(given)};
  if (given.size() > most)
    throw bad_request("\"{}\" has {} items, and may have {}", name, given.size(), most).about(name);
  std::vector<TextOrIds> items;
  for (const Json& item : given) items.push_back(read(item));
  return items;
}

Json members_named(const JsonObject& object, FieldNames names) {
  Json members = Json::object();
  for (const auto& member : object.members().items())
    if (std::ranges::count(names, member.key()) > 0 && !member.value().is_null())
      members[member.key()] = member.value();
  return members;
}

}  // namespace troupe::server
