#include "server/chat/chat_request.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include "text/grammar/json_schema.hpp"

namespace troupe::server {
namespace {

constexpr std::string_view kTemplateFields[] = {"chat_template_kwargs", "reasoning_effort",
                                                "add_generation_prompt", "continue_final_message",
                                                "documents"};
constexpr std::string_view kOwnFields[] = {
    "messages",        "tools",    "tool_choice",  "parallel_tool_calls",  "stream_options",
    "response_format", "logprobs", "top_logprobs", "max_completion_tokens"};
// They are for billing, storage or speed, and change no answer.
constexpr std::string_view kIdleFields[] = {"user",
                                            "metadata",
                                            "store",
                                            "service_tier",
                                            "prediction",
                                            "safety_identifier",
                                            "prompt_cache_key",
                                            "prompt_cache_options",
                                            "prompt_cache_retention"};

void check_earlier_calls(const JsonObject& message) {
  for (const JsonObject& call : message.objects("tool_calls")) {
    const Json* arguments = call.object("function").find("arguments");
    if (arguments == nullptr || !arguments->is_string()) continue;
    const auto& text = arguments->get_ref<const std::string&>();
    if (!text.empty() && !Json::accept(text))
      throw bad_request("the \"arguments\" of an earlier tool call are not JSON").about("messages");
  }
}

// Clients and templates each have their own name for reasoning.
Json messages_in(const JsonObject& body) {
  required(body, "messages");
  Json messages = Json::array();
  for (const JsonObject& message : body.objects("messages")) {
    const std::string role = required_text(message, "role");
    if (!std::set<std::string>{"system", "developer", "user", "assistant", "tool"}.contains(role))
      refuse_field("role", role);
    check_earlier_calls(message);
    Json& copy = messages.emplace_back(message.members());
    std::optional<std::string> reasoning = message.text("reasoning_content");
    if (!reasoning) reasoning = message.text("reasoning");
    if (!reasoning) continue;
    copy["reasoning_content"] = *reasoning;
    copy["reasoning"] = *reasoning;
    // gpt-oss takes the content of a message with calls as its reasoning, and refuses to have both.
    if (!message.is_set("content")) copy["thinking"] = *reasoning;
  }
  return messages;
}

struct ToolUse {
  explicit ToolUse(const JsonObject& body) {
    for (const JsonObject& tool : body.objects("tools")) {
      if (tool.text("type") != "function") refuse_field("tools", required(tool, "type"));
      names.push_back(required_text(tool.object("function"), "name"));
      is_strict |= tool.object("function").flag("strict").value_or(false);
      tools.push_back(tool.members());
    }
    if (const Json* choice = body.find("tool_choice")) choose(*choice);
  }

  void choose(const Json& choice) {
    if (choice == "auto") return;
    if (choice == "none") {
      tools.clear();
      return;
    }
    is_required = true;
    if (tools.empty()) throw bad_request(R"("tool_choice" needs "tools")").about("tool_choice");
    if (choice == "required") return;
    if (!choice.is_object() || JsonObject(choice, "").text("type") != "function")
      refuse_field("tool_choice", choice);
    const std::string name = required_text(JsonObject(choice, "").object("function"), "name");
    if (std::ranges::count(names, name) == 0)
      throw bad_request(R"("tool_choice" names "{}", which is none of the tools)", name)
          .about("tool_choice");
    names = {name};
    is_named = true;
  }

  Json tools = Json::array();
  std::vector<std::string> names;  // of those that may be called
  bool is_strict = false;
  bool is_required = false;
  bool is_named = false;
};

std::optional<core::Grammar> json_grammar_in(const JsonObject& body) {
  if (body.find("response_format") == nullptr) return std::nullopt;
  const JsonObject format = body.object("response_format");
  const std::string type = required_text(format, "type");
  if (type == "text") return std::nullopt;
  if (type == "json_object") return core::Grammar::any_json_object();
  if (type != "json_schema") refuse_field("response_format", type);
  return core::grammar_of_schema(required(format.object("json_schema"), "schema"));
}

std::optional<core::Grammar> grammar_for(const TextRequest& request, const ToolUse& use,
                                         std::optional<core::Grammar> content) {
  const auto calls = [&] {
    return request.format.grammar_of_calls(use.names, request.allows_several_calls);
  };
  if (use.is_required) return calls();
  if (!use.tools.empty() && use.is_strict && !content) content = core::Grammar::any_text();
  if (!content) return std::nullopt;
  const core::Grammar answer = request.format.grammar_of_content(*content);
  return use.tools.empty() ? answer : core::Grammar::one_of({answer, calls()});
}

void read_logprobs(const JsonObject& body, GenerateOptions& options) {
  const int64_t likeliest = body.count("top_logprobs").value_or(0);
  if (body.flag("logprobs").value_or(false))
    options.logprobs = static_cast<int>(std::min<int64_t>(likeliest, INT_MAX));
  else if (likeliest > 0)
    throw bad_request(R"("top_logprobs" needs "logprobs": true)").about("top_logprobs");
}

}  // namespace

TextRequest read_chat_request(const JsonObject& body, const LanguageModel& model) {
  expect_only(body, {TextRequest::kFields, kTemplateFields, kOwnFields, kIdleFields},
              {{"modalities", Json::array({"text"})}, {"verbosity", "medium"}});
  TextRequest request(body, model);
  if (const auto most = body.count("max_completion_tokens")) request.max_tokens = most;
  read_logprobs(body, request.options);

  const ToolUse use(body);
  Json chat = members_named(body, kTemplateFields);
  chat["messages"] = messages_in(body);
  if (!use.tools.empty()) chat["tools"] = use.tools;
  const core::MarkedText prompt = model.chat_template().render(to_line(chat));
  request.prompts = {model.tokenizer().encode(prompt, core::Framing::kBare)};

  request.continues_prompt = body.flag("continue_final_message").value_or(false);
  request.allows_several_calls = !use.is_named && body.flag("parallel_tool_calls").value_or(true);
  request.format = core::AnswerFormat::of(model.chat_template(), prompt.joined(), use.tools);
  request.grammar = grammar_for(request, use, json_grammar_in(body));
  if (request.grammar && request.options.stop_ids.value_or(TokenIds()).empty())
    throw bad_request("a schema or a required call needs an end token, and no \"ignore_eos\"");
  return request;
}

}  // namespace troupe::server
