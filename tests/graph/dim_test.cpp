#include "graph/dim.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include "graph/join.hpp"
#include "graph/size_range.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

TEST(Dim, SimplifiesOnlyWhatIsCertain) {
  const Dim n = Dim::symbol("n");
  const Dim past = Dim::symbol("past");
  const std::pair<Dim, std::string> cases[] = {
      {past + n - past, "n"},
      {(n + 1) * (n - 1), "n*n - 1"},
      {floor_div(n * past * 48, n * 12), "4*past"},
      {floor_div((past + n) * n * 8, (past + n) * 2), "4*n"},
      {floor_div(2 * n + 3, Dim(2)), "n + 1"},
      {floor_div(n + 1, Dim(2)), "floordiv(n + 1, 2)"},
      {floor_div(Dim(-3), Dim(2)), "-2"},
      {floor_div(n, Dim(0)), "?"},
      {min(n, n + past), "n"},
      {max(n, Dim(0)), "n"},
      {broadcast(n, min(n, Dim(128))), "n"},
      {broadcast(n, past), "broadcast(n, past)"},
      {broadcast(broadcast(n, past), n), "broadcast(n, past)"},
      {broadcast(n, Dim()), "?"},
      {broadcast(Dim(), Dim(3)), "3"},
      {Dim(INT64_MAX) + 1, "?"},
      {min(n, Dim(128)).substitute([](const std::string&) { return Dim(200); }), "128"},
  };
  for (const auto& [dim, want] : cases) EXPECT_EQ(to_string(dim), want);
}

TEST(Dim, NeverTakesASymbolForWhatItsNameSpells) {
  const Dim n = Dim::symbol("n");
  const std::pair<Dim, std::string> cases[] = {
      {floor_div(n, Dim(2)) - floor_div(n, Dim::symbol("2")), "2"},
      {min(n + 1, Dim(9)) - min(Dim::symbol("n + 1"), Dim(9)), "6"},
      {max(n, Dim(1)) + Dim::symbol("max(1, n)"), "15"},
  };
  const auto value_of = [](const std::string& name) { return Dim(name == "n" ? 12 : 3); };
  for (const auto& [dim, want] : cases) EXPECT_EQ(to_string(dim.substitute(value_of)), want);
  EXPECT_FALSE(same(floor_div(n, Dim(2)), floor_div(n, Dim::symbol("2"))));
}

TEST(Dim, TellsCertainFromPossible) {
  const Dim n = Dim::symbol("n");
  EXPECT_TRUE(differ(n, n + 1));
  EXPECT_FALSE(differ(n, 2 * n));
  EXPECT_FALSE(same(Dim(), Dim()));
  EXPECT_FALSE(differ(Dim(), 1));
}

TEST(Dim, LiesWithinItsRange) {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  const struct {
    Dim size;
    double least;
    double most;
  } cases[] = {
      {7, 7, 7},
      {3 * n - m + 1, -6, 30},
      {n * m, 1, 100},
      {min(n, 4) * -2, -8, -2},
      {floor_div(n, 2), 0, 5},
      {floor_div(m - n, n), -9, 9},
      {Dim::unknown(), -HUGE_VAL, HUGE_VAL},
  };
  for (const auto& c : cases) {
    const SizeRange range = range_of(c.size, [](const std::string&) { return SizeRange{1, 10}; });
    EXPECT_EQ(range.least, c.least) << to_string(c.size);
    EXPECT_EQ(range.most, c.most) << to_string(c.size);
  }
}

TEST(Join, KeepsWhatIsTrueOfBoth) {
  const std::string_view cases[][3] = {
      {"f32[2,3]", "f32[4,3]", "f32[?,3]"},
      {"f32[2,3]", "f32[6]", "f32[...]"},
      {"f32[n]", "f32[n]", "f32[n]"},
      {"i64[2]{1,n}", "i64[2]{2,n}", "i64[2]{?,n}"},
      {"f32[]{1}", "f32[]{2}", "f32[]"},
      {"f32[1]{1}", "none", "optional<f32[1]>"},
      {"seq<f32[1]>", "seq<f32[2]>", "seq<f32[?]>"},
      {"f32[1]", "i64[1]", "any"},
  };
  for (const auto& [a, b, want] : cases) {
    EXPECT_EQ(show(join(parse_fact(a), parse_fact(b))), want);
    EXPECT_EQ(show(join(parse_fact(b), parse_fact(a))), want);
  }
}

}  // namespace
}  // namespace troupe::core
