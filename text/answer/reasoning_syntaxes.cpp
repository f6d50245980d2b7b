#include "text/answer/syntax.hpp"

namespace troupe::core::answer {

std::vector<ReasoningSyntax> reasoning_syntaxes() {
  return {
      {.signs = {"<|channel|>", "<|message|>"},
       .start = "<|channel|>analysis<|message|>",
       .end = "<|end|>",
       .after_end = "<|start|>assistant",
       .before_text = "<|channel|>final<|message|>",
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

}  // namespace troupe::core::answer
