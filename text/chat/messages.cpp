#include "text/chat/messages.hpp"

#include "base/error.hpp"
#include "text/jinja/json.hpp"
#include "text/jinja/operators.hpp"

namespace troupe::core::chat {

using jinja::Dict;
using jinja::Sequence;
using jinja::Text;
using jinja::trusted;
using jinja::Undefined;
using jinja::Value;
using jinja::Values;

namespace {

Value with_member(const Value& object, std::string_view name, Value member) {
  Dict changed = object.dict();
  changed.set(trusted(name), std::move(member));
  return changed;
}

// Templates spell control tokens from roles, as in "<|" + role + "|>", so the usual ones are
// trusted.
Value adapted_role(const Value& role, const Habits& habits) {
  if (!role.is<Text>()) throw InputError("it has no \"role\" that is a string");
  if (role.is_text("developer") && !habits.knows_developer) return trusted("system");
  for (const char* usual : {"system", "developer", "user", "assistant", "tool"})
    if (role.is_text(usual)) return trusted(usual);
  return role;
}

Text joined_parts(const Values& parts) {
  Text joined;
  for (const Value& part : parts) {
    const Value type = member_of(part, "type");
    if (type.is<Text>() && !type.is_text("text"))
      throw InputError("content of the type \"{}\" is not supported", type.text().bytes());
    const Value text = member_of(part, "text");
    if (!type.is<Text>() || !text.is<Text>())
      throw InputError(R"(a part of its content lacks "type" or "text")");
    if (&part != &parts.front()) joined.append("\n", Trust::kPlain);
    joined.append(text.text());
  }
  return joined;
}

bool starts_with_text_part(const Value& content) {
  return content.is<Sequence>() && content.is_true() &&
         member_of(content.elements().front(), "type").is_text("text");
}

Value adapted_content(const Value& message, const Value& role, const Habits& habits) {
  Value content = member_of(message, "content");
  if (content.is<Text>()) return content;
  if (content.is<Undefined>() && role.is_text("user")) throw InputError("it has no \"content\"");
  if (content.is<Undefined>()) {
    const bool stays_null = habits.takes_null_content && member_of(message, "tool_calls").is_true();
    return stays_null ? Value(jinja::None()) : Text();
  }
  // What a tool gives may be any JSON.
  if ((role.is_text("tool") || role.is_text("ipython")) && !starts_with_text_part(content))
    return content;
  if (!content.is<Sequence>())
    throw InputError("its content is {}, not a string or a list of parts", content.description());
  const Value joined = joined_parts(content.elements());
  const std::string_view speaker = role.is_text("developer") ? "system" : role.text().bytes();
  return habits.roles_with_parts.contains(speaker) ? content : joined;
}

Value adapted_arguments(const Value& arguments, const Habits& habits) {
  if (habits.takes_arguments_as_text) return arguments.is<Text>() ? arguments : to_json(arguments);
  if (!arguments.is<Text>()) return arguments;
  if (arguments.text().empty()) return Dict();
  try {
    return jinja::from_json(arguments.text().bytes());
  } catch (const Error& error) {
    // A model may have written something that is no JSON, and is shown that again.
    if (error.kind() != ErrorKind::kInput) throw;
    return arguments;
  }
}

Value adapted_call(const Value& call, const Habits& habits) {
  const Value function = member_of(call, "function");
  if (function.is<Dict>()) return with_member(call, "function", adapted_call(function, habits));
  const Value arguments = member_of(call, "arguments");
  if (arguments.is<Undefined>()) return call;
  return with_member(call, "arguments", adapted_arguments(arguments, habits));
}

Value adapted_calls(const Value& calls, const Habits& habits) {
  if (!calls.is<Sequence>()) throw InputError("its \"tool_calls\" is not a list");
  Values result;
  for (const Value& call : calls.elements()) result.push_back(adapted_call(call, habits));
  return result;
}

Value adapted_message(const Value& message, const Habits& habits) {
  const Value role = adapted_role(member_of(message, "role"), habits);
  Dict result;
  // Clients send back null or [] for what a reply lacked, but templates ask whether it is there.
  for (const auto& [name, member] : message.dict().entries()) {
    if (name.is_text("tool_calls")) {
      if (member.is_true()) result.set(name, adapted_calls(member, habits));
    } else if (!member.is<jinja::None>() || name.is_text("content")) {
      result.set(name, member);
    }
  }
  result.set(trusted("role"), role);
  result.set(trusted("content"), adapted_content(message, role, habits));
  return result;
}

}  // namespace

Values adapted(const Values& messages, const Habits& habits) {
  Values result;
  try {
    for (const Value& message : messages) result.push_back(adapted_message(message, habits));
  } catch (const Error& error) {
    throw error.within(fmt::format("messages[{}]", result.size()));
  }
  return result;
}

Value with_ending(const Value& message, std::string_view ending) {
  const Value more = Text(ending, Trust::kPlain);
  const Value content = member_of(message, "content");
  if (content.is<Text>()) return with_member(message, "content", add(content, more));
  Values parts = content.is<Sequence>() ? content.elements() : Values();
  if (parts.empty() || !member_of(parts.back(), "text").is<Text>())
    throw InputError("the last message has no text to continue");
  parts.back() = with_member(parts.back(), "text", add(member_of(parts.back(), "text"), more));
  return with_member(message, "content", std::move(parts));
}

}  // namespace troupe::core::chat
