#include <gmock/gmock.h>

#include "troupe/troupe.hpp"

namespace troupe {
namespace {

using testing::HasSubstr;

constexpr std::string_view kOddlyNamedLoop = R"(
  <ir_version: 10, opset_import: ["" : 18]>
  g (int64 n, float[250] x) => (float[250] y) {
    ["\"]; <b>&\\N"] y = Loop (n, "", x) <body = b (i, c, h) => (c, second) {
      first = Softmax (h)
      second = Softmax (first) }> })";

TEST(PlanDescription, ShowsWorkersActorsAndTraffic) {
  struct Case {
    std::string placement;
    Format format;
    std::string part;
  };
  const Case cases[] = {
      {"pipeline", Format::kText, "replica 0 on workers 0 > 1\n"},
      {"pipeline", Format::kText, " on worker 1 (1 kB)\n"},
      {"pipeline", Format::kText, "switch for the tail call of Loop"},
      {"auto", Format::kText, "the same actors as worker 0\n"},
      {"auto", Format::kJson, R"("replica": 1,)"},
      {"auto", Format::kDot, "the first of 2 replicas"},
      {"pipeline", Format::kDot, R"( [label="1 kB", color=)"},
      {"pipeline", Format::kDot, R"(switch\nLoop \"]; <b>&amp;\\N", tooltip=)"},
  };
  const Model model = Model::from_text(kOddlyNamedLoop);
  for (const Case& c : cases) {
    SessionOptions options;
    options.local = 2;
    options.placement = c.placement;
    if (c.placement == "pipeline") options.pins = {{"first", "0"}, {"second", "1"}};
    EXPECT_THAT(describe_plan(model, options, c.format), HasSubstr(c.part));
  }
}

}  // namespace
}  // namespace troupe
