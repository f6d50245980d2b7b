#include <utility>

#include "text/answer/json_arguments.hpp"
#include "text/answer/parameter_types.hpp"

namespace troupe::core::answer {
namespace {

// Templates print these as Python does, and their models have learnt it.
std::string without_python_words(const std::string& value) {
  if (value == "True") return "true";
  if (value == "False") return "false";
  return value == "None" ? "null" : value;
}

// Only the schema tells the number 7 from the string "7".
std::string typed(const std::string& value, const TypeNames& types) {
  const std::string json = without_python_words(value);
  const Json parsed = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  const bool is_string = parsed.is_discarded() || parsed.is_string() ||
                         (types.contains("string") && !types.contains(parsed.type_name()));
  return is_string ? to_line(value) : json;
}

// <parameter=city>\nOslo\n</parameter>\n for each, and then </function>. JSON may stand for all.
class XmlArguments final : public ArgumentsReader {
 public:
  explicit XmlArguments(const Json& schema) : schema_(schema) {}

  std::string step(UnreadText& text) override {
    if (is_first_ && text.rest().starts_with('{')) is_json_ = true;
    if (is_json_) return json_.step(text);
    return is_in_value_ ? step_in_value(text) : step_between_values(text);
  }

  bool is_over() const override { return is_over_ || json_.is_over(); }

 private:
  std::string step_between_values(UnreadText& text) {
    static const Pattern kParameter(R"(<parameter=([^<>\n]+)>\n?)");
    static const Pattern kEnd("</function>|(?=</?tool_call>)");

    if (const auto parameter = text.take(kParameter)) {
      is_in_value_ = true;
      types_ = types_of_parameter(schema_, std::string(parameter->group));
      return (std::exchange(is_first_, false) ? "{" : ", ") + to_line(parameter->group) +
             (is_streamed() ? ": \"" : ": ");
    }
    if (text.take(kEnd)) {
      is_over_ = true;
      return is_first_ ? "{}" : "}";
    }
    // Anything else spoils the JSON, so that the call is not run without what the model meant.
    const std::string_view character = text.take_character();
    return is_white_space(character) ? "" : std::string(character);
  }

  std::string step_in_value(UnreadText& text) {
    // Nothing is escaped, so a closing tag counts only before what must follow it.
    static const Pattern kEnd(R"(\n?</parameter>\s*(?=<parameter=|</function>|</tool_call>))"
                              R"(|\n(?=</function>\s*</tool_call>))");

    if (text.take(kEnd)) {
      is_in_value_ = false;
      return is_streamed() ? "\"" : typed(std::exchange(value_, ""), types_);
    }
    if (is_streamed()) return escaped(text.take_character());
    value_ += text.take_character();
    return "";
  }

  bool is_streamed() const { return types_.size() == 1 && types_.contains("string"); }

  const Json& schema_;
  TypeNames types_;
  std::string value_;
  JsonArguments json_;
  bool is_json_ = false;
  bool is_first_ = true;
  bool is_in_value_ = false;
  bool is_over_ = false;
};

}  // namespace

std::unique_ptr<ArgumentsReader> xml_arguments(const Json& schema) {
  return std::make_unique<XmlArguments>(schema);
}

}  // namespace troupe::core::answer
