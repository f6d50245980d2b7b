#include "tests/text/answer/answers.hpp"

#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::answers {
namespace {

// As a byte-level vocabulary spells each byte.
Json vocabulary_of_bytes() {
  Json vocabulary;
  int32_t substitute = 256;
  for (int32_t byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    std::string letter;
    tokenization::append_code_point(letter, is_printable ? byte : substitute++);
    vocabulary[letter] = byte;
  }
  return vocabulary;
}

Tokenizer make_tokenizer() {
  Json added;
  const auto add = [&](bool is_special, const std::vector<std::string>& tokens) {
    for (const std::string& token : tokens)
      added.push_back({{"id", 256 + added.size()}, {"content", token}, {"special", is_special}});
  };
  add(false, {"<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "?\n"});
  add(true, {"<|im_end|>", "<|python_tag|>", "[THINK]", "[/THINK]", "[TOOL_CALLS]", "[CALL_ID]"});
  add(true, {"[ARGS]", "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|\"|>"});
  add(true, {"<|tool_call|>", "<|/tool_call|>", "<|start|>", "<|channel|>", "<|message|>"});
  add(true, {"<|constrain|>", "<|end|>", "<|call|>", "<|return|>", "<｜tool▁sep｜>"});
  add(true, {"<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"});
  add(true, {"<｜tool▁calls▁end｜>", "<｜tool▁call▁end｜>"});
  const Json file = {
      {"added_tokens", added},
      {"pre_tokenizer", {{"type", "ByteLevel"}, {"add_prefix_space", false}}},
      {"decoder", {{"type", "ByteLevel"}}},
      {"model", {{"type", "BPE"}, {"vocab", vocabulary_of_bytes()}, {"merges", Json::array()}}}};
  return Tokenizer::load(ScratchFolder().write("tokenizer.json", to_line(file)));
}

}  // namespace

const Tokenizer& tokenizer() {
  static const Tokenizer kTokenizer = make_tokenizer();
  return kTokenizer;
}

AnswerFormat format_of(std::string_view source, const std::string& prompt_end) {
  static const Json kTools = Json::parse(R"([
      {"type": "function", "function": {"name": "find", "parameters": {
        "type": "object", "required": ["what"], "additionalProperties": false,
        "$defs": {"Size": {"enum": ["1", "2"]}},
        "properties": {
          "what": {"type": "string"}, "most": {"type": "integer"}, "all": {"type": "boolean"},
          "near": {"anyOf": [{"type": "string"}, {"type": "null"}]},
          "size": {"$ref": "#/$defs/Size"},
          "tags": {"type": "array", "items": {"type": "string"}}}}}},
      {"type": "function", "function": {"name": "now"}}])");
  return AnswerFormat::of(source, "find now " + prompt_end, kTools);
}

std::string summary_of(AnswerReader reader, const std::vector<int64_t>& tokens) {
  std::vector<AnswerPiece> joined;
  const auto join = [&](const std::vector<AnswerPiece>& pieces) {
    for (const auto& [kind, text] : pieces) {
      EXPECT_FALSE(text.empty());
      EXPECT_EQ(tokenization::size_of_valid_start(text), text.size());
      if (joined.empty() || joined.back().kind != kind) joined.push_back({kind, ""});
      joined.back().text += text;
    }
  };
  for (const int64_t token : tokens) join(reader.read(token));
  join(reader.finish());

  constexpr const char* kKinds[] = {"text", "reasoning", "call", "arguments"};
  std::vector<std::string> words;
  words.reserve(joined.size());
  for (const auto& [kind, text] : joined)
    words.push_back(fmt::format("{}({})", kKinds[static_cast<int>(kind)], text));
  if (reader.stop_string()) words.push_back(fmt::format("stop({})", *reader.stop_string()));
  if (reader.has_malformed_call()) words.emplace_back("malformed");
  if (reader.ends_inside_call()) words.emplace_back("cut");
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace troupe::core::answers
