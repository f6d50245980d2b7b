#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "text/jinja/json.hpp"
#include "text/jinja/operators.hpp"
#include "text/jinja/printing.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core::jinja {
namespace {

std::string json_escape(int32_t code_point, bool is_ascii) {
  constexpr std::u32string_view kNamed = U"\"\\\b\f\n\r\t";
  constexpr std::string_view kNames = "\"\\bfnrt";
  if (const size_t place = kNamed.find(code_point); place != std::u32string_view::npos)
    return {'\\', kNames[place]};
  if (code_point >= ' ' && (code_point <= '~' || !is_ascii)) return "";
  if (code_point <= 0xFFFF) return fmt::format("\\u{:04x}", code_point);
  const int32_t beyond = code_point - 0x10000;
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (beyond >> 10), 0xDC00 + (beyond & 0x3FF));
}

class JsonWriter {
 public:
  JsonWriter(Text& output, const JsonStyle& style) : output_(output), style_(style) {}

  void write(const Value& value) {
    if (value.is<Text>()) return write_string(value.text());
    if (value.is<Dict>()) return write_object(value.dict());
    if (value.is(SequenceKind::kList) || value.is(SequenceKind::kTuple))
      return write_each("[", value.elements(), "]", [&](const Value& element) { write(element); });
    if (value.is<None>()) return output_.append("null");
    if (value.is<bool>()) return output_.append(value.is_true() ? "true" : "false");
    if (!value.is_number()) value.fail_as("JSON");
    if (std::isnan(value.number())) return output_.append("NaN");
    if (std::isinf(value.number()))
      return output_.append(value.number() < 0 ? "-Infinity" : "Infinity");
    print(output_, value);
  }

 private:
  void write_string(const Text& text) {
    output_.append("\"");
    output_.append(respelled(
        text, [&](int32_t code_point) { return json_escape(code_point, style_.is_ascii); }));
    output_.append("\"");
  }

  void write_object(const Dict& dict) {
    Values keys;
    for (const auto& [key, value] : dict.entries()) keys.push_back(key);
    if (style_.sorts_keys)
      std::ranges::sort(keys, [](const Value& a, const Value& b) { return is_lt(compare(a, b)); });
    write_each("{", keys, "}", [&](const Value& key) {
      write_string(key.is<Text>() ? key.text() : to_json(key));
      output_.append(style_.after_key);
      write(*dict.find(key));
    });
  }

  void write_each(std::string_view opening, const Values& items, std::string_view closing,
                  FunctionRef<void(const Value&)> write_item) {
    output_.append(opening);
    ++depth_;
    for (const Value& item : items) {
      if (&item != &items.front()) output_.append(style_.between_items);
      start_line();
      write_item(item);
    }
    --depth_;
    if (!items.empty()) start_line();
    output_.append(closing);
  }

  void start_line() {
    if (!style_.indent) return;
    output_.append("\n");
    for (int level = 0; level < depth_; ++level) output_.append(*style_.indent);
  }

  Text& output_;
  const JsonStyle& style_;
  int depth_ = 0;
};

}  // namespace

Text to_json(const Value& value, const JsonStyle& style) {
  Text output;
  JsonWriter(output, style).write(value);
  return output;
}

}  // namespace troupe::core::jinja
