#include "text/answer/syntax.hpp"

#include <algorithm>
#include <string>

#include "text/tokenizer/characters.hpp"

namespace troupe::core::answer {
namespace {

std::vector<ReasoningSyntax> reasoning_syntaxes() {
  return {
      {.signs = {"<|channel|>", "<|message|>"},
       .start = "<|channel|>analysis<|message|>",
       .end = "<|end|>",
       .opening = Pattern(R"(<\|channel\|>analysis.*?<\|message\|>)"),
       .closing = Pattern(R"(<\|end\|>)"),
       .text_boundary = Pattern(R"(<\|end\|>|<\|start\|>(?:assistant)?)"
                                R"(|<\|channel\|>.*?(?:<\|message\|>|\z))")},
      {.signs = {"<|channel>"},
       .start = "<|channel>thought",
       .end = "<channel|>",
       .opening = Pattern(R"(<\|channel>(?:thought)?)"),
       .closing = Pattern(R"(<channel\|>)")},
      {.signs = {"[THINK]"},
       .start = "[THINK]",
       .end = "[/THINK]",
       .opening = Pattern(R"(\[THINK\])"),
       .closing = Pattern(R"(\[/THINK\])")},
      {.signs = {"think>"},
       .start = "<think>",
       .end = "</think>",
       .opening = Pattern("<think>"),
       .closing = Pattern("</think>")},
      {},
  };
}

std::vector<CallSyntax> call_syntaxes() {
  const std::string name = R"(([^][\s<>{}"`\\]++))";
  const std::string until_brace = R"(\s*(?=\{))";
  const Pattern object_head(R"(\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*")" + name +
                            R"re("\s*,\s*"(?:arguments|parameters)"\s*:)re" + until_brace);
  // A member such as "id" may follow the arguments.
  const std::string object_closing = R"(,\s*"\w+"\s*:\s*(?:"[^"]*"|\w+)|[]},;])";
  const Pattern deepseek_opening(R"((?:<｜tool▁calls▁begin｜>\s*|<｜tool▁call▁begin｜>\s*)+)");
  const Pattern deepseek_closing("```(?=<)|<｜tool▁call▁end｜>|<｜tool▁calls▁end｜>");

  return {
      {.name = "gpt-oss",
       .signs = {"<|channel|>", "to=functions."},
       .bare_opening = Pattern(R"(<\|channel\|>\w+\s*to=|to=(?=functions\.))"),
       .head = Pattern(R"((?:functions\.)?)" + name + R"(.*?<\|message\|>)" + until_brace)},
      {.name = "Gemma 4",
       .signs = {"<|tool_call>"},
       .opening = Pattern(R"(<\|tool_call>\s*)"),
       .head = Pattern("call:" + name + until_brace),
       .arguments = gemma_arguments,
       .closing = Pattern(R"(<tool_call\|>)"),
       .quote = R"(<|"|>)"},
      {.name = "Qwen3.5",
       .signs = {"<tool_call>", "<function=", "<parameter="},
       .opening = Pattern(R"(<tool_call>\s*)"),
       .bare_opening = Pattern("(?=<function=)"),
       .head = Pattern("<function=" + name + ">"),
       .arguments = xml_arguments,
       .closing = Pattern("</tool_call>")},
      {.name = "Hermes",
       .signs = {"<tool_call>", R"("arguments":)"},
       .opening = Pattern(R"(<tool_call>\s*\[?\s*)"),
       .head = object_head,
       .closing = Pattern(object_closing + "|</tool_call>"),
       .is_an_object = true},
      {.name = "Mistral",
       .signs = {"[TOOL_CALLS]", "[ARGS]"},
       .opening = Pattern(R"(\[TOOL_CALLS\]\s*)"),
       .head = Pattern(name + R"((?:\[CALL_ID\]\w*)?\[ARGS\])" + until_brace)},
      {.name = "Mistral's list",
       .signs = {"[TOOL_CALLS]"},
       .opening = Pattern(R"(\[TOOL_CALLS\]\s*\[?\s*)"),
       .head = object_head,
       .closing = Pattern(object_closing),
       .is_an_object = true},
      {.name = "DeepSeek V3",
       .signs = {"<｜tool▁sep｜>", "```json"},
       .opening = deepseek_opening,
       .head = Pattern("function<｜tool▁sep｜>" + name + R"(\s*```(?:json)?)" + until_brace),
       .closing = deepseek_closing},
      {.name = "DeepSeek V3.1",
       .signs = {"<｜tool▁sep｜>"},
       .opening = deepseek_opening,
       .head = Pattern(name + "<｜tool▁sep｜>" + until_brace),
       .closing = deepseek_closing},
      {.name = "Phi-4-mini",
       .signs = {"<|tool|>"},
       .opening = Pattern(R"(<\|tool_call\|>\s*\[?\s*)"),
       .bare_opening = Pattern(R"((?:functools)?\[)" + until_brace),
       .head = object_head,
       .closing = Pattern(object_closing + R"(|<\|/tool_call\|>)"),
       .is_an_object = true},
      {.name = "Llama 3",
       .signs = {"<|start_header_id|>", R"("parameters":)"},
       .bare_opening = Pattern(R"((?=\{))"),
       .head = object_head,
       .closing = Pattern(object_closing),
       .is_an_object = true},
      {},
  };
}

// The last of each table has no signs, and so fits any template.
template <class Syntax>
const Syntax& first_that_fits(const std::vector<Syntax>& syntaxes, std::string_view source) {
  const std::string unescaped = tokenization::replaced(source, "\\\"", "\"");
  return *std::ranges::find_if(syntaxes, [&](const Syntax& syntax) {
    return std::ranges::all_of(syntax.signs, [&](std::string_view sign) {
      return unescaped.find(sign) != std::string::npos;
    });
  });
}

}  // namespace

const ReasoningSyntax& reasoning_syntax_of(std::string_view source) {
  static const std::vector<ReasoningSyntax> kSyntaxes = reasoning_syntaxes();
  return first_that_fits(kSyntaxes, source);
}

const CallSyntax& call_syntax_of(std::string_view source) {
  static const std::vector<CallSyntax> kSyntaxes = call_syntaxes();
  return first_that_fits(kSyntaxes, source);
}

}  // namespace troupe::core::answer
