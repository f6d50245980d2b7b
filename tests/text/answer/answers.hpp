#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/answer/answer_reader.hpp"

namespace troupe::core::answers {

// Of each family's chat template, just enough to know it by.
constexpr std::string_view kHermes = R"(</think> <tool_call>{\"name\": , \"arguments\": })";
constexpr std::string_view kQwenXml = "</think> <tool_call><function=f><parameter=x>";
constexpr std::string_view kLlama = R"(<|start_header_id|> {"name": , "parameters": })";
constexpr std::string_view kMistral = "[THINK] [TOOL_CALLS] [ARGS]";
constexpr std::string_view kMistralWithIds = "[TOOL_CALLS] [CALL_ID] [ARGS]";
constexpr std::string_view kMistralList = "[TOOL_CALLS][";
constexpr std::string_view kGemma = "<|channel>thought <|tool_call>call:";
constexpr std::string_view kPhi = "<|tool|> <|/tool|>";
constexpr std::string_view kGptOss = "to=functions. <|channel|> <|message|>";
constexpr std::string_view kDeepSeek = "</think> <｜tool▁sep｜> ```json";
constexpr std::string_view kDeepSeek31 = "</think> <｜tool▁sep｜>";

// It has a token for each byte, whose id is that byte, and the control tokens of every family.
const Tokenizer& tokenizer();

// With the tools "find" and "now".
AnswerFormat format_of(std::string_view source, const std::string& prompt_end = "");

// Such as "reasoning(Hm) text(Yes) call(now) arguments({})", and then what the reader says of it.
std::string summary_of(AnswerReader reader, const std::vector<int64_t>& tokens);

}  // namespace troupe::core::answers
