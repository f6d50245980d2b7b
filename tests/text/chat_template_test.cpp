#include "text/chat_template.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/checkpoint_files.hpp"
#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

constexpr const char* kHello = R"({"role": "user", "content": "hi"})";

std::string request_of(const std::string& messages, const std::string& more = "") {
  return R"({"messages": [)" + messages + "]" + more + "}";
}

// `each` is what the template prints for each message `m`.
std::string prompt_of(const std::string& each, const std::string& request) {
  return outcome_of([&] {
    const ChatTemplate chat({"{% for m in messages %}" + each + "{% endfor %}"},
                            {{"bos_token", "<s>"}});
    return chat.render(request).joined();
  });
}

TEST(ChatTemplate, TrustsOnlyItselfItsTokensAndTheUsualRoles) {
  const ChatTemplate chat({"{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{% endfor %}"
                           "{{ messages[0].content }},{{ tools[0].name }},{{ mood }}"},
                          {{"bos_token", "<s>"}});
  const std::vector<MarkedText::Piece> want = {{"<s><|user|><|", Trust::kTrusted},
                                               {"end", Trust::kPlain},
                                               {"|>", Trust::kTrusted},
                                               {"hi", Trust::kPlain},
                                               {",", Trust::kTrusted},
                                               {"f", Trust::kPlain},
                                               {",", Trust::kTrusted},
                                               {"calm", Trust::kPlain}};
  const std::string request =
      request_of(kHello + std::string(R"(, {"role": "end"})"),
                 R"(, "tools": [{"name": "f"}], "chat_template_kwargs": {"mood": "calm"})");
  EXPECT_EQ(chat.render(request).pieces(), want);
}

TEST(ChatTemplate, GetsEachMessageInAFormThatItUnderstands) {
  const std::string parts = R"({"role": "user", "content": [{"type": "text", "text": "a"},
                                                            {"type": "text", "text": "b"}]})";
  const auto call = [](const std::string& arguments) {
    return R"({"role": "assistant", "content": null, "tool_calls": [{"function": {"arguments": )" +
           arguments + "}}]}";
  };
  const auto of_calls = [](const std::string& expression) {
    return "{% for c in m.tool_calls %}{{ " + expression + " }}{% endfor %}";
  };
  const std::string developer = R"({"role": "developer", "content": ""})";
  const std::tuple<std::string, std::string, std::string> rows[] = {
      {"{{ '>' + m.content }}", parts, ">a\nb"},
      {"{{ m.content | trim }}", parts, "a\nb"},
      {"{{ m.content if m.content is string }}", parts, "a\nb"},
      {"{{ m.content | map(attribute='text') | join('+') }}", parts, "a+b"},
      {"{{ m.content | tojson }}", R"({"role": "tool", "content": [{"x": 1}]})", R"([{"x": 1}])"},
      {of_calls("c.function.arguments | tojson"), call(R"("{\"x\":1}")"), R"({"x": 1})"},
      {of_calls("c.function.arguments | tojson"), call(R"("")"), "{}"},
      {of_calls("c.function.arguments | tojson"), call(R"("{oops")"), R"("{oops")"},
      {of_calls("'>' + c.function.arguments"), call(R"("{\"x\":1}")"), R"(>{"x":1})"},
      {of_calls("'>' + c.function.arguments"), call(R"({"x":1})"), R"(>{"x": 1})"},
      {"({{ m.content }})", call("{}"), "()"},
      {"{{ '>' + m.content }}", call("{}"), ">"},
      {"{{ m.content is none }}", call("{}"), "True"},
      {"{{ m | list }}", R"({"role": "assistant", "tool_calls": [], "refusal": null})",
       "['role', 'content']"},
      {"{{ m.role }}", developer, "system"},
      {"{{ m.role == 'developer' }}", developer, "True"},
  };
  for (const auto& [each, message, want] : rows)
    EXPECT_EQ(prompt_of(each, request_of(message)), want) << each;
}

TEST(ChatTemplate, HeedsTheRequestsOptions) {
  const std::string open = R"({"role": "assistant", "content": "so "})";
  const std::string go_on = R"(, "continue_final_message": true)";
  const std::tuple<std::string, std::string, std::string> rows[] = {
      {"{{ add_generation_prompt, tools, documents }}", request_of(kHello), "(True, None, None)"},
      {"{{ add_generation_prompt }}", request_of(kHello, R"(, "add_generation_prompt": false)"),
       "False"},
      {"{{ reasoning_effort }}", request_of(kHello, R"(, "reasoning_effort": "low")"), "low"},
      {"{{ bos_token }}{{ m.content }}",
       request_of(kHello, R"(, "chat_template_kwargs": {"bos_token": "^", "messages": []})"),
       "^hi"},
      {"{{ m.content }};", request_of(kHello + ("," + open), go_on), "hi;so "},
      {"{{ m.content | trim }};", request_of(open, go_on), "so"},
      {"{{ m.role }}", request_of(open, go_on),
       "the last message cannot be continued: the chat template leaves it out"},
      {"{{ raise_exception('no') }}", request_of(kHello),
       "the chat template refuses these messages: no"},
  };
  for (const auto& [each, request, want] : rows) EXPECT_EQ(prompt_of(each, request), want);
}

TEST(ChatTemplate, RefusesAMalformedRequest) {
  const std::pair<std::string, std::string> rows[] = {
      {"{", "it is not JSON"},
      {"\xFF\xFE{", "it is in UTF-16"},
      {std::string(9999, '['), "nests more than 128 deep"},
      {"[]", R"(it has no "messages")"},
      {request_of(""), R"(it has no "messages")"},
      {request_of("1"), R"("messages" holds an integer, not an object)"},
      {request_of(kHello, R"(, "tools": {})"), R"("tools" is a mapping, not a list)"},
      {request_of(kHello + std::string(", {}")), R"(messages[1]: it has no "role")"},
      {request_of(R"({"role": "user", "contents": "hi"})"), R"(it has no "content")"},
      {request_of(R"({"role": "user", "content": 1})"), "its content is an integer"},
      {request_of(R"({"role": "user", "content": [{"type": "image_url"}]})"),
       R"(content of the type "image_url" is not supported)"},
      {request_of(kHello, R"(, "continue_final_message": true, "add_generation_prompt": true)"),
       "exclude each other"},
  };
  for (const auto& [request, want] : rows)
    EXPECT_THAT(prompt_of("", request), testing::HasSubstr(want));
}

// Its prompts without and with tools.
std::string prompts_of_model(const std::filesystem::path& model) {
  return outcome_of([&] {
    const ChatTemplate chat(read_chat_templates(model), {});
    return chat.render(request_of(kHello)).joined() + " " +
           chat.render(request_of(kHello, R"(, "tools": [])")).joined();
  });
}

TEST(ChatTemplate, ComesFromTheFirstFileThatHasOne) {
  const ScratchFolder folder;
  folder.write("tokenizer.json", "{}");
  const std::tuple<std::string, std::string, std::string> additions[] = {
      {"tokenizer_config.json", R"({"chat_template": null})", "has no chat template"},
      {"chat_template.json", R"({"chat_template": "a"})", "a a"},
      {"tokenizer_config.json", R"({"chat_template": "b"})", "b b"},
      {"tokenizer_config.json", R"({"chat_template": [{"name": "default", "template": "c"},
           {"name": "rag", "template": "{%"}, {"name": "tool_use", "template": "d"}]})",
       "c d"},
      {"chat_template.jinja", "\uFEFFe\r\n", "e e"},
      {"additional_chat_templates/tool_use.jinja", "f", "e f"},
      {"chat_template.jinja", "\xFF\xFEg",
       "chat_template.jinja: it is in UTF-16; save it as UTF-8"},
  };
  for (const auto& [file, content, want] : additions) {
    folder.write(file, content);
    EXPECT_THAT(prompts_of_model(folder.path()), testing::EndsWith(want));
  }
  const Json values = {{"tokenizer.chat_template", "h"}, {"tokenizer.chat_template.tool_use", "i"}};
  EXPECT_EQ(prompts_of_model(folder.write("m.gguf", gguf_bytes(values, {}))), "h i");
}

}  // namespace
}  // namespace troupe::core
