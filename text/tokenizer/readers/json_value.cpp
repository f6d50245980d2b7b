#include "text/tokenizer/readers/json_value.hpp"

#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "base/printable.hpp"
#include "formats/companion_file.hpp"
#include "formats/json_text.hpp"

namespace troupe::core::tokenization {

std::optional<JsonValue> JsonValue::find(std::string_view name) const {
  simdjson::dom::element member;
  if (as<simdjson::dom::object>("an object")[name].get(member) != simdjson::SUCCESS)
    return std::nullopt;
  if (member.is_null()) return std::nullopt;
  return JsonValue(member, name);
}

JsonValue JsonValue::operator[](std::string_view name) const {
  const std::optional<JsonValue> member = find(name);
  if (!member) throw ModelError("{} has no \"{}\"", printable(name_), printable(name));
  return *member;
}

bool JsonValue::flag(std::string_view name, bool otherwise) const {
  const std::optional<JsonValue> member = find(name);
  return member ? member->boolean() : otherwise;
}

std::string_view JsonValue::string_or(std::string_view name, std::string_view otherwise) const {
  const std::optional<JsonValue> member = find(name);
  return member ? member->string() : otherwise;
}

std::pair<JsonValue, JsonValue> JsonValue::pair() const {
  const auto list = as<simdjson::dom::array>("a pair");
  if (list.size() != 2) refuse("a pair");
  return {{*list.begin(), name_}, {*++list.begin(), name_}};
}

void JsonValue::for_each_item(FunctionRef<void(JsonValue)> visit) const {
  for (const simdjson::dom::element item : as<simdjson::dom::array>("a list")) visit({item, name_});
}

void JsonValue::for_each_member(FunctionRef<void(std::string_view, JsonValue)> visit) const {
  for (const auto [name, value] : as<simdjson::dom::object>("an object"))
    visit(name, {value, name});
}

void JsonValue::refuse(std::string_view wanted_kind) const {
  constexpr size_t kLongestShown = 40;
  throw ModelError("{} has {} where {} belongs", printable(name_),
                   printable(simdjson::minify(element_).substr(0, kLongestShown)), wanted_kind);
}

JsonFile::JsonFile(const std::filesystem::path& path) {
  const MappedFile file(path);
  simdjson::dom::parser parser;
  const auto parse = [&](std::string_view text) {
    return parser.parse_into_document(document_, text.data(), text.size()).error();
  };
  const simdjson::error_code error = file.read_unchanged([&] {
    refuse_lfs_pointer(file.text());
    const std::string_view text = json_text_of(file.text());
    if (text.empty()) return simdjson::EMPTY;
    return parse(text) == simdjson::SUCCESS ? simdjson::SUCCESS
                                            : parse(with_null_for_non_finite(text));
  });
  if (error != simdjson::SUCCESS)
    throw ModelError("it is not JSON: {}", simdjson::error_message(error));
}

}  // namespace troupe::core::tokenization
