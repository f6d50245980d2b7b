#include "server/chat/messages_request.hpp"

#include "server/chat/fields.hpp"

namespace troupe::server {
namespace {

constexpr std::string_view kKeptForChat[] = {"stream", "max_tokens", "temperature",         "top_p",
                                             "top_k",  "seed",       "chat_template_kwargs"};
constexpr std::string_view kRewritten[] = {"model", "messages",    "system",   "stop_sequences",
                                           "tools", "tool_choice", "thinking", "output_config"};
constexpr std::string_view kForTheService[] = {"metadata", "service_tier",  "cache_control",
                                               "speed",    "inference_geo", "user_profile_id"};

void append_line(Json& member, const std::string& text) {
  member = member.is_string() ? member.get<std::string>() + "\n" + text : text;
}

std::string text_of_blocks(const JsonObject& owner, const char* name) {
  if (const Json* content = owner.find(name); content != nullptr && content->is_string())
    return *content;
  std::string text;
  for (const JsonObject& block : owner.objects(name)) {
    if (block.text("type") != "text") refuse_field(name, required(block, "type"));
    text += (text.empty() ? "" : "\n") + required_text(block, "text");
  }
  return text;
}

// The results of tools are messages of their own in a chat, and come first.
void add_turn(const JsonObject& turn, Json& messages) {
  Json message = {{"role", required_text(turn, "role")}};
  if (const Json& content = required(turn, "content"); content.is_string()) {
    message["content"] = content;
    return messages.push_back(std::move(message));
  }
  for (const JsonObject& block : turn.objects("content")) {
    const std::string type = required_text(block, "type");
    if (type == "text")
      append_line(message["content"], required_text(block, "text"));
    else if (type == "thinking")
      append_line(message["reasoning_content"], required_text(block, "thinking"));
    else if (type == "tool_use")
      message["tool_calls"].push_back(
          {{"id", required_text(block, "id")},
           {"type", "function"},
           {"function",
            {{"name", required_text(block, "name")}, {"arguments", required(block, "input")}}}});
    else if (type == "tool_result")
      messages.push_back({{"role", "tool"},
                          {"tool_call_id", required_text(block, "tool_use_id")},
                          {"content", (block.flag("is_error").value_or(false) ? "Error: " : "") +
                                          text_of_blocks(block, "content")}});
    else
      refuse_field("content", type);
  }
  if (message.size() > 1) messages.push_back(std::move(message));
}

Json function_for(const JsonObject& tool) {
  constexpr std::string_view kDescribing[] = {"name", "description", "strict"};
  if (tool.text("type").value_or("custom") != "custom")
    refuse_field("tools", required(tool, "type"));
  Json function = members_named(tool, kDescribing);
  function["parameters"] = required(tool, "input_schema");
  return {{"type", "function"}, {"function", std::move(function)}};
}

void translate_choice(const JsonObject& choice, Json& chat) {
  const std::string type = choice.text("type").value_or("auto");
  chat["tool_choice"] = type == "any" ? "required" : type;
  if (type == "tool")
    chat["tool_choice"] = {{"type", "function"},
                           {"function", {{"name", required_text(choice, "name")}}}};
  chat["parallel_tool_calls"] = !choice.flag("disable_parallel_tool_use").value_or(false);
}

void translate_output(const JsonObject& body, Json& chat) {
  constexpr std::string_view kKnown[] = {"effort", "format"};
  const JsonObject output = body.object("output_config");
  expect_only(output, {kKnown});
  if (const auto effort = output.text("effort")) chat["reasoning_effort"] = *effort;
  if (output.find("format") != nullptr)
    chat["response_format"] = {{"type", required_text(output.object("format"), "type")},
                               {"json_schema", output.object("format").members()}};
  if (const auto thinking = body.object("thinking").text("type")) {
    chat["chat_template_kwargs"] = body.object("chat_template_kwargs").members();
    for (const char* name : {"enable_thinking", "thinking"})
      chat["chat_template_kwargs"][name] = thinking != "disabled";
  }
}

}  // namespace

Json chat_for_message(const JsonObject& body) {
  expect_only(body, {kKeptForChat, kRewritten, kForTheService});
  Json messages = Json::array();
  if (const std::string system = text_of_blocks(body, "system"); !system.empty())
    messages.push_back({{"role", "system"}, {"content", system}});
  required(body, "messages");
  for (const JsonObject& turn : body.objects("messages")) add_turn(turn, messages);

  Json chat = members_named(body, kKeptForChat);
  chat["continue_final_message"] = !messages.empty() && messages.back()["role"] == "assistant";
  chat["messages"] = std::move(messages);
  if (const Json* stops = body.find("stop_sequences")) chat["stop"] = *stops;
  for (const JsonObject& tool : body.objects("tools")) chat["tools"].push_back(function_for(tool));
  translate_choice(body.object("tool_choice"), chat);
  translate_output(body, chat);
  return chat;
}

}  // namespace troupe::server
