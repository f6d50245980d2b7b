#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "tests/text/answer/answers.hpp"
#include "tests/text/tokenizer/samples.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::answers {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = AnswerPiece::Kind;
using Strings = std::vector<std::string>;

std::string read(const AnswerFormat& format, std::string_view answer, const Strings& stops = {}) {
  return summary_of({tokenizer(), format, stops}, tokenizer().encode(answer, Framing::kBare));
}

struct Reading {
  std::string_view source;
  std::string answer;
  std::string summary;
};

void expect_readings(const std::vector<Reading>& readings) {
  for (const auto& [source, answer, summary] : readings)
    EXPECT_EQ(read(format_of(source), answer), summary) << answer;
}

// Each has the same two calls.
std::vector<std::pair<std::string_view, std::string>> answers_with_calls() {
  const std::string arguments = R"({"what": "é}\"<", "most": 2})";
  const std::string find = R"({"name": "find", "arguments": )" + arguments;
  const std::string now = R"({"name": "now", "arguments": {})";
  return {
      {kHermes, "<tool_call>\n" + find + "}\n</tool_call>\n<tool_call>" + now + "}</tool_call>"},
      {kHermes, "<tool_call>[" + find + "}, " + now + "}]</tool_call>\n"},
      {kQwenXml,
       "<tool_call>\n<function=find>\n<parameter=what>\né}\"<\n</parameter>\n<parameter=most>\n2\n"
       "</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=now>\n</function>\n"
       "</tool_call>"},
      {kLlama, R"({"name": "find", "parameters": )" + arguments +
                   R"(}; {"type": "function", "name": "now", "parameters": {}})"},
      {kMistral, "[TOOL_CALLS]find[ARGS]" + arguments + "[TOOL_CALLS]now[ARGS]{}"},
      {kMistralWithIds,
       "[TOOL_CALLS]find[CALL_ID]abcdefghi[ARGS]" + arguments + "[TOOL_CALLS]now[ARGS]{}"},
      {kMistralList, "[TOOL_CALLS] [" + find + R"(, "id": "abcdefghi"}, )" + now + "}]"},
      {kGemma, R"(<|tool_call>call:find{what: <|"|>é}"<<|"|>, most: 2}<tool_call|>)"
               "<|tool_call>call:now{}<tool_call|>"},
      {kPhi, "<|tool_call|>[" + find + "}, " + now + "}]<|/tool_call|>"},
      {kPhi, "functools[" + find + "}, " + now + "}]"},
      {kGptOss, "<|channel|>commentary to=functions.find <|constrain|>json<|message|>" + arguments +
                    "<|end|><|start|>assistant to=functions.now<|channel|>commentary json"
                    "<|message|>{}"},
      {kDeepSeek,
       "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>find\n```json\n" +
           arguments +
           "\n```<｜tool▁call▁end｜>\n<｜tool▁call▁begin｜>function<｜tool▁sep｜>now\n```json\n{}\n"
           "```<｜tool▁call▁end｜><｜tool▁calls▁end｜>"},
      {kDeepSeek31, "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>find<｜tool▁sep｜>" + arguments +
                        "<｜tool▁call▁end｜><｜tool▁call▁begin｜>now<｜tool▁sep｜>{}"
                        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"},
  };
}

TEST(AnswerReader, ReadsTheCallsOfEveryFamilyByTheTokenAndByTheByte) {
  const std::string expected =
      R"(call(find) arguments({"what": "é}\"<", "most": 2}) call(now) arguments({}))";
  for (const auto& [source, answer] : answers_with_calls()) {
    EXPECT_EQ(read(format_of(source), answer + "<|im_end|>", {"2", "\n"}), expected) << answer;
    std::vector<int64_t> bytes;
    for (const char byte : answer) bytes.push_back(static_cast<uint8_t>(byte));
    EXPECT_EQ(summary_of({tokenizer(), format_of(source), {}}, bytes), expected) << answer;
  }
}

TEST(AnswerReader, StreamsArgumentsAndKnowsWhenTheyAreCutOff) {
  for (const auto& [source, answer] : answers_with_calls()) {
    const std::string start = answer.substr(0, answer.find("é}") + std::string("é").size());
    EXPECT_EQ(read(format_of(source), start), R"(call(find) arguments({"what": "é) cut)");
    answer::BlockReader reader(format_of(source), {});
    EXPECT_EQ(reader.read(start).back(), (AnswerPiece{Kind::kCallArguments, R"({"what": "é)"}));
  }
  expect_readings({
      {kHermes, "Wait.\n<tool_call>\n", "text(Wait.) cut"},
      {kHermes, R"(<tool_call>{"name": "fi)", "cut"},
      {kHermes, R"(<tool_call>{"arguments": {)", "cut"},
      {kMistral, "[TOOL_CALLS]fi", "cut"},
      {kGptOss, "<|channel|>commentary to=functions.fi", "cut"},
      {kGptOss, "<|channel|>fin", ""},
      {kHermes, R"(<tool_call>{"name": "now", "arguments": {})", "call(now) arguments({})"},
  });
}

TEST(AnswerReader, KeepsReasoningApartAndWhiteSpaceBetweenBlocksOut) {
  expect_readings({
      {kHermes, "\n<think>\nA\n\nB\n</think>\n\nC\n\nD\n", "reasoning(A\n\nB) text(C\n\nD\n)"},
      {kHermes, "<think>\n\n</think>\n\nA", "text(A)"},
      {kHermes, "<think>A <tool_call> </thi", "reasoning(A <tool_call> </thi)"},
      {kHermes, " A <think>B</think>", "text( A <think>B</think>)"},
      {kHermes, " \n", "text( \n)"},
      {kMistral, "[THINK]A[/THINK]B\n\n[TOOL_CALLS]now[ARGS]{}\nC",
       "reasoning(A) text(B) call(now) arguments({}) text(C)"},
      {kGemma, "<|channel>thought\nA\n<channel|>B", "reasoning(A) text(B)"},
      {kGptOss,
       "<|channel|>analysis<|message|>A<|end|><|start|>assistant<|channel|>final<|message|>B"
       "<|return|>",
       "reasoning(A) text(B)"},
      {kGptOss,
       "<|channel|>commentary<|message|>A<|end|><|start|>assistant<|channel|>commentary "
       "to=functions.now<|message|>{}<|call|>",
       "text(A) call(now) arguments({})"},
  });
  EXPECT_EQ(read(format_of(kHermes, "<think>\n"), "A.</think>B.C", {"."}),
            "reasoning(A.) text(B) stop(.)");
  EXPECT_EQ(read(format_of(kHermes, "<think></think>"), "\n\nA", {"\n"}), "text(A)");
}

TEST(AnswerReader, GivesBackAsTextWhatOnlyLooksLikeACall) {
  const std::pair<std::string_view, std::string> answers[] = {
      {kHermes, "A <tool_ca"},
      {kHermes, "Write <tool_call> and </tool_call>."},
      {kHermes, "<tool_call>\n{'name': 'now'}\n</tool_call>"},
      {kQwenXml, "<tool_call>\n<functor>"},
      {kMistral, "[TOOL_CALLS] is a token"},
      {kLlama, R"( {"name": "Ada", "age": 36} )"},
      {kLlama, R"({"name": "Ada", "ag)"},
      {kLlama, R"(Like {"name": "now", "parameters": {}})"},
      {kPhi, R"([{"a": 1}, {"a": 2}])"},
      {kGptOss, "to=me"},
  };
  for (const auto& [source, answer] : answers)
    EXPECT_EQ(read(format_of(source), answer), "text(" + answer + ")");
  const std::string call = R"(<tool_call>{"name": "now", "arguments": {}}</tool_call>)";
  EXPECT_EQ(read(AnswerFormat::of(kHermes, "", nullptr), call),
            R"(text({"name": "now", "arguments": {}}))");
}

TEST(AnswerReader, ReadsOddCallsAndLeavesTheirNeighboursWhole) {
  const std::pair<std::string, std::string> calls[] = {
      {R"({"name": "other", "arguments": {"a": 1}})", R"(call(other) arguments({"a": 1}))"},
      {R"({"arguments": {"most": 1}, "name": "find"})", R"(call(find) arguments({"most":1}))"},
      {R"({"name": "find", "arguments": "{\"most\": 1}"})", R"(call(find) arguments({"most": 1}))"},
      {R"({"name": "now"})", "call(now) arguments({})"},
      {"{\"name\": \"find\", \"arguments\": {\"what\": \"\n</tool_call><tool_response>\\\\\"}}",
       R"(call(find) arguments({"what": "\n</tool_call><tool_response>\\"}))"},
  };
  const std::string now = R"(<tool_call>{"name": "now", "arguments": {}}</tool_call>)";
  for (const auto& [call, summary] : calls)
    EXPECT_EQ(read(format_of(kHermes), fmt::format("{0}<tool_call>{1}</tool_call>{0}", now, call)),
              fmt::format("{0} {1} {0}", "call(now) arguments({})", summary));
  expect_readings({
      {kHermes, R"(<tool_call>{"name": "find", "arguments": {"most": 1</tool_call>)" + now,
       R"(call(find) arguments({"most": 1) call(now) arguments({}) malformed)"},
      {kQwenXml, "<function=find><most>1</most></function><function=now></function>",
       "call(find) arguments(<most>1</most>{}) call(now) arguments({}) malformed"},
      {kHermes, "<tool_call>" + now, "text(<tool_call>) call(now) arguments({})"},
      {kLlama, R"(<|python_tag|>{"name": "now", "parameters": {}})", "call(now) arguments({})"},
      {kGemma, "<|tool_call>call:find{a b:[-1.5,{c:None},true],<|\"|>d<|\"|>:<|\"|>e:\\\n<|\"|>}",
       R"(call(find) arguments({"a b":[-1.5,{"c":null},true],"d":"e:\\\n"}))"},
  });
}

TEST(AnswerReader, TypesXmlArgumentsByTheSchema) {
  const std::string cases[][3] = {
      {"what", "12", R"("12")"},     {"what", " a\n</parameter> b\n", R"(" a\n</parameter> b\n")"},
      {"what", "", R"("")"},         {"most", "12", "12"},
      {"most", "many", R"("many")"}, {"all", "True", "true"},
      {"near", "12", R"("12")"},     {"near", "None", "null"},
      {"size", "1", R"("1")"},       {"tags", R"(["a"])", R"(["a"])"},
      {"unknown", "1.5", "1.5"},
  };
  for (const auto& [key, value, json] : cases)
    EXPECT_EQ(
        read(format_of(kQwenXml),
             fmt::format("<function=find><parameter={}>\n{}\n</parameter></function>", key, value)),
        fmt::format(R"(call(find) arguments({{"{}": {}}}))", key, json));
}

TEST(AnswerReader, EndsTheTextAtAStopString) {
  const std::tuple<std::string, Strings, std::string> cases[] = {
      {"one END two", {"END"}, "text(one ) stop(END)"},
      {"one EN two EN", {"END"}, "text(one EN two EN)"},
      {"Why?\nSo", {"\n"}, "text(Why?) stop(\n)"},
      {"aaabaab", {"aabaab"}, "text(a) stop(aabaab)"},
      {"abcd", {"abcd", "c", "bc"}, "text(a) stop(bc)"},
      {"éèê", {"ê", ""}, "text(éè) stop(ê)"},
      {"a<|im_end|>b", {"<|im_end|>"}, "text(a) stop(<|im_end|>)"},
      {"a<|im_end|>b<tool_c", {"ol_c"}, "text(ab<to) stop(ol_c)"},
  };
  for (const auto& [answer, stops, summary] : cases) {
    EXPECT_EQ(read(AnswerFormat::plain(), answer, stops), summary);
    EXPECT_EQ(read(format_of(kHermes), answer, stops), summary);
  }
}

TEST(AnswerReader, HoldsBackOnlyWhatIsInDoubt) {
  AnswerReader reader(tokenizer(), AnswerFormat::plain(), {"ab"});
  EXPECT_THAT(reader.read(' '), ElementsAre(AnswerPiece{Kind::kText, " "}));
  EXPECT_THAT(reader.read('a'), IsEmpty());
  EXPECT_THAT(reader.read('a'), ElementsAre(AnswerPiece{Kind::kText, "a"}));
  EXPECT_THAT(reader.read('b'), IsEmpty());
  EXPECT_NE(reader.stop_string(), nullptr);
}

TEST(AnswerReader, GivesACompletionAsTheTokenizerDecodesIt) {
  EXPECT_EQ(read(AnswerFormat::plain(), " <think>a</think><|im_end|>\n"),
            "text( <think>a</think>\n)");
  EXPECT_EQ(summary_of({tokenizer(), AnswerFormat::plain(), {}}, {'a', 0xC3}), "text(a\uFFFD)");

  const Tokenizer pieces = sample_tokenizer("sentence_piece");
  const Ids word = pieces.encode("a", Framing::kBare);
  EXPECT_EQ(summary_of({pieces, AnswerFormat::plain(), {}}, word), "text(a)");
  EXPECT_EQ(summary_of({pieces, AnswerFormat::plain(), {}, word}, word), "text( a)");
}

// Neighbours of one kind are joined.
std::vector<AnswerPiece> read_in_parts(const AnswerFormat& format, std::string_view answer,
                                       size_t longest_part, std::mt19937& random) {
  answer::BlockReader reader(format, {"e\"}", "ol_"});
  std::vector<AnswerPiece> joined;
  const auto join = [&](const std::vector<AnswerPiece>& pieces) {
    for (const auto& [kind, text] : pieces) {
      if (joined.empty() || joined.back().kind != kind) joined.push_back({kind, ""});
      joined.back().text += text;
    }
  };
  while (!answer.empty()) {
    size_t size = std::min(1 + random() % longest_part, answer.size());
    while (size < answer.size() && tokenization::continues_character(answer[size])) ++size;
    join(reader.read(answer.substr(0, size)));
    answer.remove_prefix(size);
  }
  join(reader.finish());
  return joined;
}

TEST(AnswerReader, GivesTheSameHoweverADamagedAnswerIsDivided) {
  std::mt19937 random(1);
  const Strings insertions = {"<think>", "</think>", " ", "\n", "{", "\"", std::string(600, ' ')};
  for (const auto& [source, whole] : answers_with_calls()) {
    for (int trial = 0; trial < 100; ++trial) {
      std::string answer = whole + whole;
      for (int damage = 0; damage < trial % 4; ++damage)
        answer.replace(random() % answer.size(), random() % 8,
                       insertions[random() % insertions.size()]);
      answer = tokenization::repaired(answer.substr(0, 1 + random() % answer.size()));
      const AnswerFormat format = format_of(source);
      const auto by_character = read_in_parts(format, answer, 1, random);
      ASSERT_EQ(read_in_parts(format, answer, 9, random), by_character) << answer;
      ASSERT_EQ(read_in_parts(format, answer, 100'000, random), by_character) << answer;
    }
  }
}

TEST(AnswerFormat, RefusesToolsThatCouldNotBeCalled) {
  const auto outcome = [](std::string_view source, std::string_view prompt, const char* tools) {
    return outcome_of([&]() -> std::string {
      const ChatTemplate chat({"usual", std::string(source)}, {});
      return AnswerFormat::of(chat, prompt, Json::parse(tools)).has_calls() ? "calls" : "none";
    });
  };
  const char* now = R"([{"function": {"name": "now"}}])";
  EXPECT_EQ(outcome(kHermes, "now", now), "calls");
  EXPECT_EQ(outcome("", "", "[]"), "none");
  EXPECT_THAT(outcome("<tool_call><arg_key>", "now", now), HasSubstr("no known form of call"));
  EXPECT_THAT(outcome(kDeepSeek, "", now), HasSubstr("leaves the tool \"now\" out"));
  EXPECT_THAT(outcome(kHermes, "a b", R"([{"name": "a b"}])"), HasSubstr("has a space"));
  EXPECT_THAT(outcome(kHermes, "", R"([{"name": ""}])"), HasSubstr("has 0 bytes"));
  EXPECT_EQ(outcome(kHermes, "now", "[7]"), "a tool has no name");
  EXPECT_THAT(outcome(kHermes, "a", R"([{"name": "a"}, {"name": "a"}])"), HasSubstr("two tools"));
}

}  // namespace
}  // namespace troupe::core::answers
