#include "text/grammar/grammar.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

TEST(Grammar, MatchesWhatItIsComposedOf) {
  const Grammar a = Grammar::literal("a");
  const Grammar maybe_a = Grammar::repeated(a, 0, 1);
  const Grammar b = Grammar::literal("b");
  const struct {
    const char* why;
    Grammar grammar;
    std::vector<std::string> matched;
    std::vector<std::string> unmatched;
  } cases[] = {
      {"nothing in a row", Grammar::sequence({}), {""}, {"a"}},
      {"parts that may be empty",
       Grammar::sequence({maybe_a, maybe_a, b, maybe_a}),
       {"b", "ab", "aaba"},
       {"", "aaab", "baa"}},
      {"one choice starts another",
       Grammar::one_of({a, Grammar::literal("ab")}),
       {"a", "ab"},
       {"", "b"}},
      {"counts", Grammar::repeated(a, 2, 3), {"aa", "aaa"}, {"a", "aaaa"}},
      {"no upper count", Grammar::repeated(a, 2), {"aa", std::string(5000, 'a')}, {"a"}},
      {"repeats of what may be empty", Grammar::repeated(maybe_a, 2, 3), {"", "aaa"}, {"aaaa"}},
      {"ambiguous repeats",
       Grammar::repeated(Grammar::repeated(a, 0), 0, 1'000'000'000),
       {"", std::string(100, 'a')},
       {"b"}},
      {"a marker that overlaps itself",
       Grammar::text_until("aab"),
       {"aab", "aaab", "é\nabaab"},
       {"", "aa", "aabaab"}},
      {"a marker beyond ASCII", Grammar::text_until("éè"), {"éééè", "èéè"}, {"éê", "\xC3éè"}},
      {"only UTF-8",
       Grammar::any_text(),
       {"", "a\n€😀\U0010FFFF"},
       {"\x80", "\xC0\x80", "\xE2\x82", "\xED\xA0\x80", "\xF4\x90\x80\x80"}},
      {"an object",
       Grammar::any_json_object(),
       {"{}", R"({"a": [1, -2.5e3, {"": null}], "b": true})"},
       {"[]", "{a: 1}", R"({"a": 01})", R"({"a": [1,]})", "{} "}},
  };
  for (const auto& [why, grammar, matched, unmatched] : cases) {
    for (const std::string& text : matched)
      EXPECT_TRUE(grammar.matches(text)) << why << ": " << text;
    for (const std::string& text : unmatched)
      EXPECT_FALSE(grammar.matches(text)) << why << ": " << text;
  }
}

TEST(Grammar, RefusesWhatNoTextFits) {
  EXPECT_THROW(Grammar::one_of({}), Error);
  EXPECT_THROW(Grammar::literal("\xFF"), Error);
  EXPECT_THROW(Grammar::repeated(Grammar::literal("a"), 2, 1), Error);
  EXPECT_THROW(Grammar::repeated(Grammar::literal("a"), Grammar::kUnbounded), Error);
}

}  // namespace
}  // namespace troupe::core
