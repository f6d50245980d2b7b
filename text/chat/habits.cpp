#include "text/chat/habits.hpp"

#include <optional>
#include <string>

#include <fmt/format.h>

#include "base/error.hpp"

namespace troupe::core::chat {
namespace {

constexpr std::string_view kQuestion = R"({"role": "user", "content": "a"})";
constexpr std::string_view kTools = R"([{"type": "function", "function": {
    "name": "f", "description": "b", "parameters": {"type": "object", "required": [],
    "properties": {"x": {"type": "string", "description": "c"}}}}}])";
constexpr std::string_view kMapping = R"({"x": "sought"})";
constexpr std::string_view kMappingAsText = R"("{\"x\": \"sought\"}")";
constexpr std::string_view kParts = R"([{"type": "text", "text": "sought"}])";

// Mistral's templates insist on ids of nine characters.
std::string tool_call(std::string_view content, std::string_view arguments) {
  return fmt::format(
      R"({{"role": "assistant", "content": {}, "tool_calls": [{{"id": "abcdefghi",
          "type": "function", "function": {{"name": "f", "arguments": {}}}}}]}})",
      content, arguments);
}

std::string message_of(std::string_view role, std::string_view content) {
  return fmt::format(R"({{"role": "{}", "content": {}, "name": "f", "tool_call_id": "abcdefghi"}})",
                     role, content);
}

class Prober {
 public:
  explicit Prober(FunctionRef<jinja::Text(const Request&)> render) : render_(render) {}

  bool takes_null_content(std::string_view arguments) const {
    const std::string result = message_of("tool", "\"d\"");
    const auto with_null = prompt({kQuestion, tool_call("null", arguments), result}, kTools);
    const auto with_empty = prompt({kQuestion, tool_call("\"\"", arguments), result}, kTools);
    return with_null && (!has(with_null, "None") || has(with_empty, "None"));
  }

  // Some show a call only if it has no content, and others fail then.
  bool shows_arguments(std::string_view arguments) const {
    const auto shows = [&](std::string_view content) {
      const auto text = prompt({kQuestion, tool_call(content, arguments)}, kTools);
      return has(text, "sought") && !has(text, "{'x'");
    };
    return shows("null") || shows("\"\"");
  }

  bool takes_parts(std::string_view role, std::string_view arguments) const {
    const std::string message = message_of(role, kParts);
    const auto text = role == "user"     ? prompt({message})
                      : role == "system" ? prompt({message, kQuestion})
                      : role == "assistant"
                          ? prompt({kQuestion, message, kQuestion})
                          : prompt({kQuestion, tool_call("\"\"", arguments), message}, kTools);
    return has(text, "sought") && !has(text, "'text'") && !has(text, "\"text\"");
  }

 private:
  static bool has(const std::optional<std::string>& text, std::string_view part) {
    return text && text->find(part) != std::string::npos;
  }

  // Nothing if the template fails or refuses.
  std::optional<std::string> prompt(std::initializer_list<std::string_view> messages,
                                    std::string_view tools = "null") const {
    const jinja::Budget budget;
    const Request request = read_request(
        fmt::format(R"({{"messages": [{}], "tools": {}}})", fmt::join(messages, ","), tools));
    try {
      return std::string(render_(request).bytes());
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kLimit) throw;
      return std::nullopt;
    }
  }

  FunctionRef<jinja::Text(const Request&)> render_;
};

}  // namespace

Habits find_habits(std::string_view source, FunctionRef<jinja::Text(const Request&)> render) {
  const Prober prober(render);
  Habits habits;
  // Many would print any role, though their model has never seen it.
  habits.knows_developer = source.find("'developer'") != std::string_view::npos ||
                           source.find("\"developer\"") != std::string_view::npos;
  habits.takes_arguments_as_text =
      !prober.shows_arguments(kMapping) && prober.shows_arguments(kMappingAsText);
  const std::string_view arguments = habits.takes_arguments_as_text ? kMappingAsText : kMapping;
  habits.takes_null_content = prober.takes_null_content(arguments);
  for (const std::string_view role : {"system", "user", "assistant", "tool"})
    if (prober.takes_parts(role, arguments)) habits.roles_with_parts.insert(role);
  return habits;
}

}  // namespace troupe::core::chat
