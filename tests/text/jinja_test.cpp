// What jinja2 cannot judge: trust, limits and messages. tests/python/test_jinja.py has the rest.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "text/jinja/interpreter.hpp"
#include "text/jinja/json.hpp"
#include "text/jinja/parser.hpp"

namespace troupe::core::jinja {
namespace {

using Rows = std::initializer_list<std::pair<std::string, std::string>>;

// With what is not trusted between ‹ and ›.
std::string rendered(const std::string& source) {
  return outcome_of([&] {
    const Body body = parse(source);
    const Budget budget(1'000'000, 4 << 20);
    const Value variables = from_json(R"({"s": " a<é ", "d": {"k\n": ["v", 1]}})");
    const MarkedText text = Interpreter().render(body, variables.dict()).marked();
    std::string shown;
    for (const auto& [piece, trust] : text.pieces())
      shown += trust == Trust::kTrusted ? piece : "‹" + piece + "›";
    return shown;
  });
}

std::string times(int count, const std::string& text) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(Jinja, StringsRememberWhoWroteEachCharacter) {
  const Rows rows = {
      {"'[' + s ~ ']'", "[‹ a<é ›]"},
      {"('x' + s + 'y')[3:]", "‹<é ›y"},
      {"('x' + s)[::-2]", "‹ < ›"},
      {"('x' + s)[2] * 2", "‹aa›"},
      {"(s + 'x ') | trim | upper", "‹A<É ›X"},
      {"('x' + s).title()", "X‹ A<É ›"},
      {"('x' + s).split('<') | join('|')", "x‹ a›|‹é ›"},
      {"('x' + s).rsplit(none, 1)[0]", "x"},
      {"s.replace('<', '>')", "‹ a›>‹é ›"},
      {"'(x)' | replace('x', s)", "(‹ a<é ›)"},
      {"(s + 'x') | reverse", "x‹ é<a ›"},
      {"(s + '<') | escape", "‹ a&lt;é ›&lt;"},
      {"s | safe", "‹ a<é ›"},
      {"s | list | sort | unique | join", "‹ <aé›"},
      {"s | indent(1, true)", " ‹ a<é ›"},
      {"'(%s)' % s", "(‹ a<é ›)"},
      {"s.format() ~ '({})'.format(s[1])", "‹ a<é ›(‹a›)"},
      {"d | tojson", R"({"‹k\n›": ["‹v›", 1]})"},
      {"s | tojson(ensure_ascii=true)", R"("‹ a<\u00e9 ›")"},
      {"d", R"({'‹k\n›': ['‹v›', 1]})"},
      {"d | first", "‹k\n›"},
      {"strftime_now('x' + s)", "‹x a<é ›"},
  };
  for (const auto& [expression, want] : rows)
    EXPECT_EQ(rendered("{{ " + expression + " }}"), want) << expression;
  EXPECT_EQ(
      rendered("{% macro f(x) %}({{ x }}){% endmacro %}{% set y %}{{ f(s) }}{% endset %}{{ y }}"),
      "(‹ a<é ›)");
}

TEST(Jinja, TimeMemoryAndNestingAreBounded) {
  const std::string repeat = "{% set n = namespace(x='ab') %}{% for i in range(200) %}";
  const Rows rows = {
      {times(3, "{% for i in range(999) %}") + times(3, "{% endfor %}"), "1000000 steps"},
      {"{{ 'x' * 10 ** 30 }}", "1000000 steps"},
      {"{{ 1 ** (10 ** 30) }}", "1000000 steps"},
      {"{{ [1] * 10 ** 30 }}", "4 MiB of memory"},
      {"{{ range(10 ** 30) }}", "4 MiB of memory"},
      {repeat + "{% set n.x = n.x ~ n.x %}{% endfor %}", "4 MiB of memory"},
      {repeat + "{% set n.x = [n.x] %}{% endfor %}", "a value nests more than 128 deep"},
      {repeat + "{% set n.x = [n.x].count %}{% endfor %}", "a value nests more than 128 deep"},
      {repeat + "{% set n.x = [n.x, n.x] if i < 99 else n.x == n.x %}{% endfor %}", "steps"},
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nests more than 1000 deep"},
      {"{{ 2 ** 127 }}", "more than 128 bits"},
      {"{{ " + times(9999, "(") + " }}", "nests more than 64 deep"},
      {"{{ " + times(9999, "not ") + " }}", "nests more than 64 deep"},
      {"{{ " + times(9999, "-") + " }}", "nests more than 64 deep"},
      {times(9999, "{% if 1 %}"), "nests more than 64 deep"},
      {"{{ s" + times(9999, ".x") + " }}", "an expression nests more than 256 deep"},
      {"{{ s | map(" + times(9999, "'map',") + ") }}", "map has more than 128 arguments"},
      {times(1 << 20, "xx"), "longer than 1048576 bytes"},
  };
  for (const auto& [source, want] : rows)
    EXPECT_THAT(rendered(source), testing::HasSubstr(want)) << source.substr(0, 150);
}

TEST(Jinja, MemoryThatIsFreedCountsNoMore) {
  EXPECT_EQ(
      rendered("{% set x = s * 9999 %}{% for i in range(50) %}{% set y = x ~ i %}{% endfor %}."),
      ".");
}

TEST(Jinja, AFailureNamesItsCauseAndLine) {
  const Rows rows = {
      {"\n{% include 'secret' %}", "line 2: the tag \"include\" is not implemented"},
      {"\n\n{{ s | wordwrap }}", "line 3: the filter \"wordwrap\" is not implemented"},
      {"{{ s is escaped }}", "line 1: the test \"escaped\" is not implemented"},
      {"{{ s.zfill(3) }}", "line 1: the method \"zfill\" is not implemented"},
      {"{{ '{:3}'.format(1) }}", "line 1: the format {:3} is not implemented"},
      {"{% for x in s recursive %}", "line 1: recursive loops are not implemented"},
      {"{{ d.update({}) }}", "line 1: the unsafe attribute \"update\" is used as a function"},
      {"{{ d.name.first }}",
       "line 1: the undefined \"name\" is used as something with attributes or items"},
      {"{{ s + none }}", "line 1: none cannot be added to a string"},
      {"{{ s | trim(all=1) }}", "line 1: a call passes the unknown argument \"all\""},
      {"{% if s %}\n{% endfor %}", "line 2: the tag \"endfor\" is out of place"},
      {"{% break %}", "line 1: the tag \"break\" is out of place"},
      {"{% if s %}", "line 1: it ends where endif is expected"},
      {"{{ 'a }}", "line 1: a string does not end"},
      {"\xff", "it is not in UTF-8"},
  };
  for (const auto& [source, want] : rows) EXPECT_EQ(rendered(source), want);
}

}  // namespace
}  // namespace troupe::core::jinja
