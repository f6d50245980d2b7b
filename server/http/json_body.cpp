#include "server/http/json_body.hpp"

#include <cmath>

#include "server/http/json_tokens.hpp"

namespace troupe::server {
namespace {

// Parsed, a value takes many times its text, and each member is compared with those before it.
constexpr size_t kMostTokens = 2 << 20;
constexpr int kMostMembers = 1024;

bool is_count(const Json& json) {
  // A negative one wraps, and is too large.
  if (!json.is_number_float()) return json.is_number() && json.get<uint64_t>() <= INT64_MAX;
  constexpr double kLargestExact = 0x1p53;
  const auto number = json.get<double>();
  return number >= 0 && number <= kLargestExact && number == std::floor(number);
}

template <class T, class Fits>
std::optional<T> member_of(const JsonObject& object, const char* name, const char* kind,
                           Fits fits) {
  const Json* member = object.find(name);
  if (member == nullptr) return std::nullopt;
  if (!std::invoke(fits, *member)) throw bad_request("\"{}\" must be {}", name, kind).about(name);
  return member->get<T>();
}

}  // namespace

std::string as_utf8(const std::string& text) {
  return Json::parse(to_line(text)).get<std::string>();
}

std::string event_of(const Json& json) {
  return "data: " + to_line(json) + "\n\n";
}

JsonObject::JsonObject(const Json& json, std::string_view what) : json_(&json) {
  if (!json.is_object()) throw bad_request("{} must be a JSON object", what);
}

const Json* JsonObject::find(const char* name) const {
  const auto found = json_->find(name);
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

bool JsonObject::is_set(const char* name) const {
  const Json* member = find(name);
  return member != nullptr && *member != 0 && *member != Json("");
}

std::optional<std::string> JsonObject::text(const char* name) const {
  return member_of<std::string>(*this, name, "a string", &Json::is_string);
}

std::optional<bool> JsonObject::flag(const char* name) const {
  return member_of<bool>(*this, name, "true or false", &Json::is_boolean);
}

std::optional<double> JsonObject::number(const char* name) const {
  return member_of<double>(*this, name, "a number", &Json::is_number);
}

std::optional<int64_t> JsonObject::count(const char* name) const {
  return member_of<int64_t>(*this, name, "a whole number from 0 to 2^63-1", is_count);
}

std::optional<std::vector<int64_t>> JsonObject::counts(const char* name) const {
  return member_of<std::vector<int64_t>>(
      *this, name, "a list of whole numbers from 0 up", [](const Json& list) {
        return list.is_array() && std::all_of(list.begin(), list.end(), is_count);
      });
}

std::vector<JsonObject> JsonObject::objects(const char* name) const {
  const Json* list = find(name);
  if (list == nullptr) return {};
  if (!list->is_array()) throw bad_request("\"{}\" must be a list", name);
  const std::string what = fmt::format("each of \"{}\"", name);
  std::vector<JsonObject> objects;
  for (const Json& item : *list) objects.emplace_back(item, what);
  return objects;
}

JsonObject JsonObject::object(const char* name) const {
  static const Json kNone = Json::object();
  const Json* given = find(name);
  return {given != nullptr ? *given : kNone, fmt::format("\"{}\"", name)};
}

std::optional<Seconds> JsonObject::timeout() const {
  const int64_t microseconds = count("timeout").value_or(0);
  if (microseconds == 0) return std::nullopt;
  return std::chrono::microseconds(microseconds);
}

JsonBody::JsonBody(std::string_view text, const Form& form) : form_(form) {
  try {
    json_ = Json::parse(without_bulk(text));
  } catch (const Json::exception& error) {
    // What comes before the reason is a position in a text that the client never saw.
    const std::string_view message = error.what();
    const size_t reason = std::min(message.find("syntax error"), message.find("number overflow"));
    throw bad_request("the body is not JSON: {}",
                      reason < message.size() ? message.substr(reason) : message);
  }
}

std::optional<std::string_view> JsonBody::bulk_of(const JsonObject& object) const {
  const Json* index = object.find(form_.bulk_name);
  if (index == nullptr) return std::nullopt;
  if (!is_count(*index) || index->get<size_t>() >= bulk_.size())
    throw bad_request("the name \"{}\" must be written without escapes", form_.bulk_name);
  return bulk_[index->get<size_t>()];
}

// Each piece of bulk is replaced by its number.
std::string JsonBody::without_bulk(std::string_view text) {
  const std::string bulk_key = fmt::format("\"{}\"", form_.bulk_name);
  std::string rest;
  std::vector<int> members;  // so far, of each open list or object
  size_t count = 0;
  for (JsonTokens tokens(text); !tokens.has_ended();) {
    const std::string_view token = tokens.next();
    if (rest.size() + token.size() > form_.most_bytes)
      throw Refusal(Status::kBodyTooLarge, "the JSON other than {} is over {} bytes", bulk_key,
                    form_.most_bytes);
    if (++count > kMostTokens)
      throw Refusal(Status::kBodyTooLarge, "the JSON has over {} values and marks", kMostTokens);
    if (JsonTokens::opens(token.front())) members.push_back(0);
    if (std::ssize(members) > form_.deepest)
      throw bad_request("the JSON is nested more than {} deep", form_.deepest);
    if (!members.empty() && token == ":" && ++members.back() > kMostMembers)
      throw bad_request("an object of the JSON has over {} members", kMostMembers);
    if (!members.empty() && JsonTokens::closes(token.front())) members.pop_back();
    rest += token;
    if (std::ssize(members) == form_.bulk_depth && token == bulk_key && tokens.take(':')) {
      const std::string_view value = tokens.next_value();
      rest += value.starts_with("null") ? ":null" : fmt::format(":{}", bulk_.size());
      bulk_.push_back(value);
    }
    if (!JsonTokens::is_punctuation(token.front())) rest += ' ';
  }
  return rest;
}

}  // namespace troupe::server
