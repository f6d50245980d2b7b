#include "text/answer/answer_format.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "text/answer/parameter_types.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core {
namespace {

constexpr size_t kLongestToolName = 128;

// Most families write a name bare, between markers.
void check_tool_name(const std::string& name) {
  if (name.empty() || name.size() > kLongestToolName)
    throw InputError("a tool's name has {} bytes, and may have 1 to {}", name.size(),
                     kLongestToolName);
  const auto is_markup = [](char byte) {
    return static_cast<uint8_t>(byte) <= ' ' || std::strchr("[]<>{}\"`\\", byte) != nullptr;
  };
  if (std::ranges::any_of(name, is_markup))
    throw InputError("the name of the tool \"{}\" has a space, a bracket, a quote or a backslash",
                     printable(name));
}

auto schemas_of(const Json& tools, std::string_view prompt) {
  std::map<std::string, Json, std::less<>> schemas;
  for (const Json& tool : tools) {
    const Json& function = tool.contains("function") ? tool["function"] : tool;
    if (!answer::member_of(function, "name").is_string()) throw InputError("a tool has no name");
    const auto& name = function["name"].get_ref<const std::string&>();
    check_tool_name(name);
    if (!schemas.emplace(name, answer::member_of(function, "parameters")).second)
      throw InputError("two tools are named \"{}\"", printable(name));
    if (prompt.find(name) == std::string_view::npos)
      throw InputError("the model's chat template leaves the tool \"{}\" out of the prompt",
                       printable(name));
  }
  return schemas;
}

}  // namespace

AnswerFormat AnswerFormat::plain() {
  return of("", "", nullptr);
}

AnswerFormat AnswerFormat::of(const ChatTemplate& chat, std::string_view prompt,
                              const Json& tools) {
  return of(chat.source(/*has_tools=*/!tools.empty()), prompt, tools);
}

AnswerFormat AnswerFormat::of(std::string_view source, std::string_view prompt, const Json& tools) {
  AnswerFormat format;
  format.reasoning_ = &answer::reasoning_syntax_of(source);
  format.calls_ = &answer::call_syntax_of(tools.empty() ? "" : source);
  if (!tools.empty() && format.calls_->signs.empty())
    throw InputError(
        "tools are not supported: the model's chat template has no known form of call");
  format.schemas_ = std::make_shared<const Schemas>(schemas_of(tools, prompt));

  if (!format.has_reasoning()) return format;
  prompt.remove_suffix(tokenization::trailing_spaces(prompt, tokenization::Spaces::kAscii));
  if (prompt.ends_with(format.reasoning_->start)) format.thinking_ = Thinking::kOpened;
  if (prompt.ends_with(format.reasoning_->end)) format.thinking_ = Thinking::kClosed;
  return format;
}

bool AnswerFormat::uses(std::string_view token) const {
  const auto patterns = {&reasoning_->opening, &reasoning_->closing,  &reasoning_->text_boundary,
                         &calls_->opening,     &calls_->bare_opening, &calls_->head,
                         &calls_->closing};
  return token == calls_->quote || std::ranges::any_of(patterns, [&](const auto* pattern) {
           return pattern->mentions(token);
         });
}

}  // namespace troupe::core
