#include "server/chat/responses_request.hpp"

#include "server/chat/fields.hpp"

namespace troupe::server {
namespace {

constexpr std::string_view kSameAsInChat[] = {"stream",
                                              "temperature",
                                              "top_p",
                                              "parallel_tool_calls",
                                              "seed",
                                              "top_k",
                                              "min_p",
                                              "repetition_penalty",
                                              "presence_penalty",
                                              "frequency_penalty",
                                              "chat_template_kwargs"};
constexpr std::string_view kTranslated[] = {
    "model", "input",     "instructions", "max_output_tokens", "tools", "tool_choice",
    "text",  "reasoning", "include"};
// They change no answer: nothing is stored, and the limit on calls is for built-in tools.
constexpr std::string_view kWithoutEffect[] = {"user",
                                               "metadata",
                                               "client_metadata",
                                               "store",
                                               "service_tier",
                                               "stream_options",
                                               "max_tool_calls",
                                               "safety_identifier",
                                               "prompt_cache_key",
                                               "prompt_cache_options",
                                               "prompt_cache_retention"};

std::string text_of_parts(const JsonObject& item, const char* name) {
  if (const Json* content = item.find(name); content != nullptr && content->is_string())
    return *content;
  std::string text;
  for (const JsonObject& part : item.objects(name)) {
    const std::string type = required_text(part, "type");
    if (!type.ends_with("text")) refuse_field(name, type);
    text += (text.empty() ? "" : "\n") + required_text(part, "text");
  }
  return text;
}

// Reasoning, text and calls are items of their own, and one message in a chat.
Json& turn_of_assistant(Json& messages, bool goes_on) {
  if (!goes_on || messages.empty() || messages.back()["role"] != "assistant")
    messages.push_back({{"role", "assistant"}});
  return messages.back();
}

void add_item(const JsonObject& item, Json& messages) {
  const std::string type = item.text("type").value_or("message");
  const bool has_spoken = !messages.empty() && (messages.back().contains("content") ||
                                                messages.back().contains("tool_calls"));
  if (type == "function_call") {
    turn_of_assistant(messages, true)["tool_calls"].push_back(
        {{"id", required_text(item, "call_id")},
         {"type", "function"},
         {"function",
          {{"name", required_text(item, "name")},
           {"arguments", required_text(item, "arguments")}}}});
  } else if (type == "function_call_output") {
    messages.push_back({{"role", "tool"},
                        {"tool_call_id", required_text(item, "call_id")},
                        {"content", text_of_parts(item, "output")}});
  } else if (type == "reasoning") {
    const std::string text = text_of_parts(item, "content");
    if (!text.empty()) turn_of_assistant(messages, !has_spoken)["reasoning_content"] = text;
  } else if (type != "message") {
    refuse_field("input", type);
  } else if (const std::string role = required_text(item, "role"); role == "assistant") {
    turn_of_assistant(messages, !has_spoken)["content"] = text_of_parts(item, "content");
  } else {
    messages.push_back({{"role", role}, {"content", text_of_parts(item, "content")}});
  }
}

Json messages_for_response(const JsonObject& body) {
  Json messages = Json::array();
  if (const auto instructions = body.text("instructions"))
    messages.push_back({{"role", "system"}, {"content", *instructions}});
  if (const Json& input = required(body, "input"); input.is_string())
    messages.push_back({{"role", "user"}, {"content", input}});
  else
    for (const JsonObject& item : body.objects("input")) add_item(item, messages);
  return messages;
}

// A chat nests under the type's name what stands beside the type here.
Json nested(const JsonObject& flat) {
  const std::string type = required_text(flat, "type");
  Json rest = flat.members();
  rest.erase("type");
  return {{"type", type}, {type, std::move(rest)}};
}

}  // namespace

Json chat_for_response(const JsonObject& body) {
  constexpr std::string_view kFormat[] = {"format"};
  expect_only(body, {kSameAsInChat, kTranslated, kWithoutEffect},
              {{"background", false}, {"truncation", "disabled"}, {"top_logprobs", 0}});
  expect_only(body.object("text"), {kFormat}, {{"verbosity", "medium"}});
  // Reasoning always comes in plain, and may be sent back so.
  if (const Json* include = body.find("include"))
    for (const Json& what : *include)
      if (what != "reasoning.encrypted_content") refuse_field("include", what);

  Json chat = members_named(body, kSameAsInChat);
  chat["messages"] = messages_for_response(body);
  if (const auto most = body.count("max_output_tokens")) chat["max_tokens"] = *most;
  if (const auto effort = body.object("reasoning").text("effort"))
    chat["reasoning_effort"] = *effort;
  for (const JsonObject& tool : body.objects("tools")) chat["tools"].push_back(nested(tool));
  if (const Json* choice = body.find("tool_choice"))
    chat["tool_choice"] = choice->is_object() ? nested(body.object("tool_choice")) : *choice;
  if (body.object("text").find("format") != nullptr)
    chat["response_format"] = nested(body.object("text").object("format"));
  return chat;
}

}  // namespace troupe::server
