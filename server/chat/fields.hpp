#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "server/http/json_body.hpp"

namespace troupe::server {

using FieldNames = std::span<const std::string_view>;

// Refuses each member that is in none of the lists, unless it is null or has its value in
// `neutral`.
void expect_only(const JsonObject& object, std::initializer_list<FieldNames> known,
                 const Json& neutral = Json::object());

[[noreturn]] void refuse_field(std::string_view name, const Json& value);

// They throw if the member is missing.
const Json& required(const JsonObject& object, const char* name);
std::string required_text(const JsonObject& object, const char* name);

struct TextOrIds {
  std::optional<std::string> text;
  std::vector<int64_t> ids;
};

// A string, a list of token ids, or a list of either. There is at least one.
std::vector<TextOrIds> texts_or_ids_in(const JsonObject& object, const char* name, size_t most);

// Those of the members that the object has.
Json members_named(const JsonObject& object, FieldNames names);

}  // namespace troupe::server
