#include "text/chat_template.hpp"

#include "base/error.hpp"
#include "text/chat/habits.hpp"
#include "text/chat/messages.hpp"
#include "text/chat/request.hpp"
#include "text/jinja/interpreter.hpp"
#include "text/jinja/parser.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core {
namespace {

// Shows where the last message ends in the prompt. A template that trims drops its last space.
constexpr std::string_view kEndMark = "CONTINUE_FINAL_MESSAGE_TAG ";

jinja::Text cut_at_end_mark(const jinja::Text& prompt) {
  const size_t place = prompt.bytes().rfind(jinja::without_trailing_space(kEndMark));
  if (place == jinja::Text::kEnd)
    throw InputError("the last message cannot be continued: the chat template leaves it out");
  const jinja::Text start = prompt.part(0, place);
  const bool was_trimmed = !prompt.bytes().substr(place).starts_with(kEndMark);
  return was_trimmed ? stripped(start, jinja::Ends::kRight) : start;
}

jinja::Body parsed_template(std::string_view source) {
  try {
    return jinja::parse(source);
  } catch (const Error& error) {
    throw error.within("the chat template is bad");
  }
}

}  // namespace

struct ChatTemplate::Parsed {
  Parsed(std::string_view source, NamedTokens tokens)
      : source(source),
        body(parsed_template(source)),
        tokens(std::move(tokens)),
        habits(
            chat::find_habits(source, [this](const chat::Request& probe) { return run(probe); })) {}

  jinja::Text run(const chat::Request& request) const {
    jinja::Dict variables;
    for (const auto& [name, token] : tokens)
      variables.set(jinja::trusted(name), jinja::trusted(token));
    for (const auto& [name, value] : request.variables.entries()) variables.set(name, value);
    variables.set(jinja::trusted("messages"), request.messages);
    try {
      return jinja::Interpreter().render(body, std::move(variables));
    } catch (const Error& error) {
      throw error.within(error.kind() == ErrorKind::kInput
                             ? "the chat template refuses these messages"
                             : "the chat template failed");
    }
  }

  std::string source;
  jinja::Body body;
  NamedTokens tokens;
  chat::Habits habits;
};

ChatTemplate::ChatTemplate(const ChatTemplateSources& sources, NamedTokens tokens)
    : usual_(std::make_shared<const Parsed>(sources.usual, tokens)),
      for_tools_(sources.for_tools
                     ? std::make_shared<const Parsed>(*sources.for_tools, std::move(tokens))
                     : usual_) {}

MarkedText ChatTemplate::render(std::string_view json) const {
  const jinja::Budget budget;
  chat::Request request = chat::read_request(json);
  const Parsed& chosen = request.has_tools() ? *for_tools_ : *usual_;
  request.messages = chat::adapted(request.messages, chosen.habits);
  if (!request.continues_last_message) return chosen.run(request).marked();
  request.messages.back() = chat::with_ending(request.messages.back(), kEndMark);
  return cut_at_end_mark(chosen.run(request)).marked();
}

std::string_view ChatTemplate::source(bool has_tools) const {
  return (has_tools ? for_tools_ : usual_)->source;
}

}  // namespace troupe::core
