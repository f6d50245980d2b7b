#include <string>

#include "text/answer/syntax.hpp"

namespace troupe::core::answer {
namespace {

// The start of a call, with a tool's name between these two and its arguments next.
Pattern head_of(const std::string& before_name, const std::string& after_name) {
  return Pattern(before_name + R"(([^][\s<>{}"`\\]++))" + after_name + R"(\s*(?=[{<]))");
}

Pattern object_head() {
  return head_of(R"(\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*")",
                 R"re("\s*,\s*"(?:arguments|parameters)"\s*:)re");
}

// A member such as "id" may follow the arguments.
Pattern object_closing(const std::string& or_else = "") {
  return Pattern(R"(,\s*"\w+"\s*:\s*(?:"[^"]*"|\w+)|[]},;])" + or_else);
}

CallSpelling list_spelling(std::string_view before_calls, std::string_view after_calls) {
  return {.before_calls = before_calls,
          .before_name = R"({"name": ")",
          .after_name = R"(", "arguments": )",
          .after_arguments = "}",
          .between_calls = ", ",
          .after_calls = after_calls};
}

CallSyntax gpt_oss() {
  return {.signs = {"<|channel|>", "to=functions."},
          .bare_opening = Pattern(R"(<\|channel\|>\w+\s*to=|to=(?=functions\.))"),
          .head = head_of(R"((?:functions\.)?)", R"(.*?<\|message\|>)"),
          .spelling = {.before_name = "<|channel|>commentary to=functions.",
                       .after_name = " <|constrain|>json<|message|>"}};
}

CallSyntax gemma_4() {
  return {.signs = {"<|tool_call>"},
          .opening = Pattern(R"(<\|tool_call>\s*)"),
          .head = head_of("call:", ""),
          .arguments = gemma_arguments,
          .closing = Pattern(R"(<tool_call\|>)"),
          .quote = R"(<|"|>)",
          .spelling = {.before_name = "<|tool_call>call:",
                       .after_arguments = "<tool_call|>",
                       .between_calls = ""}};
}

CallSyntax qwen_3_5() {
  return {.signs = {"<tool_call>", "<function=", "<parameter="},
          .opening = Pattern(R"(<tool_call>\s*)"),
          .bare_opening = Pattern("(?=<function=)"),
          .head = head_of("<function=", ">"),
          .arguments = xml_arguments,
          .closing = Pattern("</function>|</tool_call>"),
          .spelling = {.before_name = "<tool_call>\n<function=",
                       .after_name = ">\n",
                       .after_arguments = "\n</function>\n</tool_call>",
                       .between_calls = "\n"}};
}

CallSyntax hermes() {
  return {.signs = {"<tool_call>", R"("arguments":)"},
          .opening = Pattern(R"(<tool_call>\s*\[?\s*)"),
          .head = object_head(),
          .closing = object_closing("|</tool_call>"),
          .is_an_object = true,
          .spelling = {.before_name = "<tool_call>\n{\"name\": \"",
                       .after_name = R"(", "arguments": )",
                       .after_arguments = "}\n</tool_call>",
                       .between_calls = "\n"}};
}

CallSyntax mistral() {
  return {.signs = {"[TOOL_CALLS]", "[ARGS]"},
          .opening = Pattern(R"(\[TOOL_CALLS\]\s*)"),
          .head = head_of("", R"((?:\[CALL_ID\]\w*)?\[ARGS\])"),
          .spelling = {.before_name = "[TOOL_CALLS]", .after_name = "[ARGS]", .between_calls = ""}};
}

CallSyntax older_mistral() {
  return {.signs = {"[TOOL_CALLS]"},
          .opening = Pattern(R"(\[TOOL_CALLS\]\s*\[?\s*)"),
          .head = object_head(),
          .closing = object_closing(),
          .is_an_object = true,
          .spelling = list_spelling("[TOOL_CALLS][", "]")};
}

CallSyntax deepseek_3_1() {
  return {.signs = {"<｜tool▁sep｜>"},
          .opening = Pattern(R"((?:<｜tool▁calls▁begin｜>\s*|<｜tool▁call▁begin｜>\s*)+)"),
          .head = head_of("", "<｜tool▁sep｜>"),
          .closing = Pattern("```(?=<)|<｜tool▁call▁end｜>|<｜tool▁calls▁end｜>"),
          .spelling = {.before_calls = "<｜tool▁calls▁begin｜>",
                       .before_name = "<｜tool▁call▁begin｜>",
                       .after_name = "<｜tool▁sep｜>",
                       .after_arguments = "<｜tool▁call▁end｜>",
                       .between_calls = "",
                       .after_calls = "<｜tool▁calls▁end｜>"}};
}

CallSyntax older_deepseek() {
  CallSyntax syntax = deepseek_3_1();
  syntax.signs.emplace_back("```json");
  syntax.head = head_of("function<｜tool▁sep｜>", R"(\s*```(?:json)?)");
  syntax.spelling.before_name = "<｜tool▁call▁begin｜>function<｜tool▁sep｜>";
  syntax.spelling.after_name = "\n```json\n";
  syntax.spelling.after_arguments = "\n```<｜tool▁call▁end｜>";
  syntax.spelling.between_calls = "\n";
  return syntax;
}

CallSyntax phi_4_mini() {
  return {.signs = {"<|tool|>"},
          .opening = Pattern(R"(<\|tool_call\|>\s*\[?\s*)"),
          .bare_opening = Pattern(R"((?:functools)?\[\s*(?=\{))"),
          .head = object_head(),
          .closing = object_closing(R"(|<\|/tool_call\|>)"),
          .is_an_object = true,
          .spelling = list_spelling("<|tool_call|>[", "]<|/tool_call|>")};
}

CallSyntax llama_3() {
  return {.signs = {"<|start_header_id|>", R"("parameters":)"},
          .bare_opening = Pattern(R"((?=\{))"),
          .head = object_head(),
          .closing = object_closing(),
          .is_an_object = true,
          .spelling = {.before_name = R"({"name": ")",
                       .after_name = R"(", "parameters": )",
                       .after_arguments = "}"}};
}

}  // namespace

std::vector<CallSyntax> call_syntaxes() {
  return {gpt_oss(),        gemma_4(),      qwen_3_5(),   hermes(),  mistral(), older_mistral(),
          older_deepseek(), deepseek_3_1(), phi_4_mini(), llama_3(), {}};
}

}  // namespace troupe::core::answer
