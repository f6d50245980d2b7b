#include "text/answer/json_arguments.hpp"

namespace troupe::core::answer {
namespace {

// JSON, but for bare keys and for strings that escape nothing: {city:<|"|>Oslo<|"|>,days:[1,2]}
class GemmaArguments final : public ArgumentsReader {
 public:
  std::string step(UnreadText& text) override {
    static const Pattern kQuote(R"(<\|"\|>)");
    static const Pattern kKey(R"(([^][{},:<"\s][^][{},:<"]*?)\s*:)");
    static const Pattern kNone("None");

    if (json_.is_in_string()) return json_.step(text);
    if (text.take(kQuote)) {
      is_in_string_ = !is_in_string_;
      return "\"";
    }
    if (is_in_string_) return escaped(text.take_character());
    if (const auto key = text.take(kKey)) return to_line(key->group) + ":";
    if (text.take(kNone)) return "null";
    return json_.step(text);
  }

  bool is_over() const override { return json_.is_over(); }

 private:
  JsonArguments json_;
  bool is_in_string_ = false;
};

}  // namespace

std::unique_ptr<ArgumentsReader> gemma_arguments(const Json& /*schema*/) {
  return std::make_unique<GemmaArguments>();
}

}  // namespace troupe::core::answer
