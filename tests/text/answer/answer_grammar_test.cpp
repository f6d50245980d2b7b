#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "tests/text/answer/answers.hpp"
#include "text/grammar/token_mask.hpp"

namespace troupe::core::answers {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

constexpr std::string_view kFamilies[] = {kHermes, kQwenXml, kLlama,  kMistral,  kMistralList,
                                          kGemma,  kPhi,     kGptOss, kDeepSeek, kDeepSeek31};

// Tokens of a model that knows nothing but the mask. It likes what ends a string or a block.
std::vector<int64_t> babble(const Grammar& grammar, std::mt19937& random) {
  static const auto kTrie = std::make_shared<const TokenTrie>(tokenizer());
  const int64_t stop = *tokenizer().id_of("<|im_end|>");
  TokenMasker masker(kTrie, grammar, {stop});
  std::vector<int64_t> tokens;
  while (tokens.empty() || tokens.back() != stop) {
    const std::span<const uint32_t> mask = masker.allowed();
    std::vector<double> weights(tokenizer().size());
    for (int64_t id = 0; id < tokenizer().size(); ++id)
      if ((mask[id / 32] >> (id % 32) & 1) != 0)
        weights[id] = id == '"' || tokenizer().is_control(id) ? 20 : 1;
    tokens.push_back(std::discrete_distribution<int64_t>(weights.begin(), weights.end())(random));
    masker.accept(tokens.back());
  }
  return tokens;
}

// The summary of such an answer, without the reasoning at its start.
std::string enforced(const AnswerFormat& format, const Grammar& grammar, std::mt19937& random) {
  std::string summary = summary_of({tokenizer(), format, {}}, babble(grammar, random));
  if (!summary.starts_with("reasoning(")) return summary;
  return summary.substr(std::min(summary.find(") call("), summary.find(") text(")) + 2);
}

TEST(AnswerGrammar, WhateverTheMaskAllowsIsReadAsTheChosenCall) {
  std::mt19937 random(1);
  for (const std::string_view source : kFamilies) {
    const AnswerFormat format = format_of(source);
    const Grammar find = format.grammar_of_calls({"find"}, /*allows_several=*/false);
    const Grammar now = format.grammar_of_calls({"now"}, /*allows_several=*/true);
    for (int trial = 0; trial < 10; ++trial) {
      const std::string summary = enforced(format, find, random);
      const std::string start = "call(find) arguments(";
      ASSERT_TRUE(summary.starts_with(start) && summary.ends_with(")")) << source << summary;
      const Json arguments = Json::parse(summary.begin() + std::ssize(start), summary.end() - 1);
      EXPECT_TRUE(arguments.at("what").is_string());
      EXPECT_THAT(enforced(format, now, random),
                  MatchesRegex(R"((call\(now\) arguments\(\{\s*\}\) ?)+)"));
    }
  }
}

TEST(AnswerGrammar, WhateverTheMaskAllowsIsReadAsTheContent) {
  std::mt19937 random(1);
  const auto expect_content = [&](const AnswerFormat& format) {
    const Grammar grammar = format.grammar_of_content(Grammar::literal(R"({"a": 1})"));
    for (int trial = 0; trial < 10; ++trial)
      EXPECT_EQ(enforced(format, grammar, random), R"(text({"a": 1}))");
  };
  for (const std::string_view source : kFamilies) expect_content(format_of(source));
  expect_content(format_of(kHermes, "<think>\n"));
  expect_content(format_of(kHermes, "<think></think>"));
  expect_content(AnswerFormat::plain());
}

TEST(AnswerGrammar, LetsAModelThinkAsFarAsThePromptDoes) {
  const std::tuple<std::string_view, std::string, std::string, bool> cases[] = {
      {kHermes, "", "7", true},
      {kHermes, "", "<think>\nHm\n</think>\n\n7", true},
      {kHermes, "", "<think>Hm</think>\n\n\n7", false},
      {kHermes, "<think>\n", "Hm</think>7", true},
      {kHermes, "<think>\n", "7", false},
      {kHermes, "<think></think>", "<think>Hm</think>7", false},
      {kLlama, "", "<think>Hm</think>7", false},
      {kGptOss, "", "7", false},
      {kGptOss, "",
       "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>7",
       true},
  };
  for (const auto& [source, prompt_end, answer, fits] : cases) {
    const Grammar grammar = format_of(source, prompt_end).grammar_of_content(Grammar::literal("7"));
    EXPECT_EQ(grammar.matches(answer), fits) << answer;
  }
}

TEST(AnswerGrammar, AllowsTheToolsAndTheNumberOfCallsThatWereAskedFor) {
  const AnswerFormat format = format_of(kMistral);
  const std::string now = "[TOOL_CALLS]now[ARGS]{}";
  const std::string find = R"([TOOL_CALLS]find[ARGS]{"what": "a"})";
  EXPECT_TRUE(format.grammar_of_calls({}, true).matches(now + find));
  EXPECT_FALSE(format.grammar_of_calls({}, true).matches(""));
  EXPECT_FALSE(format.grammar_of_calls({}, true).matches("[TOOL_CALLS]find[ARGS]{}"));
  EXPECT_FALSE(format.grammar_of_calls({}, false).matches(now + find));
  EXPECT_FALSE(format.grammar_of_calls({"find"}, true).matches(now));
}

TEST(AnswerGrammar, RefusesWhatItCannotEnforce) {
  const std::string cases[][3] = {
      {"[]", "f", "no tool is offered"},
      {R"([{"name": "f"}])", "g", "\"g\" is chosen, but not offered"},
      {R"([{"name": "f", "parameters": {"type": "string"}}])", "f", "the tool \"f\": its param"},
      {R"([{"name": "f", "parameters": {"properties": {"a": {"uniqueItems": true}}}}])", "f",
       "uniqueItems"},
  };
  for (const auto& row : cases) {
    const auto attempt = [&]() -> std::string {
      AnswerFormat::of(kHermes, "f", Json::parse(row[0])).grammar_of_calls({row[1]}, true);
      return "enforced";
    };
    EXPECT_THAT(outcome_of(attempt), HasSubstr(row[2]));
  }
}

}  // namespace
}  // namespace troupe::core::answers
