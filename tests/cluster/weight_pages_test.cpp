#include "cluster/weight_pages.hpp"

#include <gtest/gtest.h>

#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

TEST(WeightPages, AChunkHasThePartsBytesFromItsStart) {
  const Tensor whole = parse_value("u8[3,4]{0,1,2,3,4,5,6,7,8,9,10,11}").tensor();
  const struct {
    const char* why;
    WeightPart part;
    size_t start;
    std::string_view want;
  } cases[] = {
      {"of a whole weight", {whole}, 4, "u8[4]{4,5,6,7}"},
      {"the last is shorter", {whole}, 10, "u8[2]{10,11}"},
      {"of two columns, from inside a row", {whole, 1, 1, 2}, 1, "u8[4]{2,5,6,9}"},
      {"of one column", {whole, 1, 3, 1}, 0, "u8[3]{3,7,11}"},
  };
  for (const auto& c : cases) EXPECT_EQ(show(chunk_of(c.part, c.start, 4)), c.want) << c.why;
}

}  // namespace
}  // namespace troupe::core
