#include "text/chat/request.hpp"

#include "base/error.hpp"
#include "formats/json_text.hpp"
#include "text/jinja/json.hpp"

namespace troupe::core::chat {

using jinja::Dict;
using jinja::None;
using jinja::trusted;
using jinja::Undefined;
using jinja::Value;

namespace {

template <class T>
Value member_like(const Value& body, std::string_view name, std::string_view kind, Value usual) {
  Value member = member_of(body, name);
  if (member.is<Undefined>()) return usual;
  if (!member.is<T>()) throw InputError("\"{}\" is {}, not {}", name, member.description(), kind);
  return member;
}

Value objects_in(const Value& body, std::string_view name) {
  Value list = member_like<jinja::Sequence>(body, name, "a list", None());
  if (list.is<None>()) return None();
  for (const Value& element : list.elements())
    if (!element.is<Dict>())
      throw InputError("\"{}\" holds {}, not an object", name, element.description());
  return list;
}

Request request_in(const Value& body) {
  const Value messages = objects_in(body, "messages");
  if (!messages.is_true()) throw InputError("it has no \"messages\"");
  Request request{messages.elements()};
  request.continues_last_message =
      member_like<bool>(body, "continue_final_message", "a bool", false).is_true();
  const Value opens_reply =
      member_like<bool>(body, "add_generation_prompt", "a bool", !request.continues_last_message);
  if (opens_reply.is_true() && request.continues_last_message)
    throw InputError("continue_final_message and add_generation_prompt exclude each other");

  Dict& variables = request.variables;
  variables.set(trusted("add_generation_prompt"), opens_reply);
  for (const char* name : {"tools", "documents"})
    variables.set(trusted(name), objects_in(body, name));
  if (const Value effort = member_of(body, "reasoning_effort"); !effort.is<Undefined>())
    variables.set(trusted("reasoning_effort"), effort);
  const Value keywords = member_like<Dict>(body, "chat_template_kwargs", "an object", Dict());
  for (const auto& [name, value] : keywords.dict().entries()) variables.set(name, value);
  return request;
}

}  // namespace

Request read_request(std::string_view json) {
  try {
    return request_in(jinja::from_json(json_text_of(json)));
  } catch (const Error& error) {
    throw error.within("the chat request is bad");
  }
}

Value member_of(const Value& object, std::string_view name) {
  const Value* member = object.is<Dict>() ? object.dict().find(name) : nullptr;
  return member == nullptr || member->is<None>() ? Value() : *member;
}

}  // namespace troupe::core::chat
