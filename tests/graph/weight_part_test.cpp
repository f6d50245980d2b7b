#include "graph/weight_part.hpp"

#include <gmock/gmock.h>

namespace troupe::core {
namespace {

TEST(WeightPart, IsReadFromAnyByteOn) {
  const Tensor whole = Tensor::of<uint8_t>({3, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const WeightPart part = {whole, 1, 1, 2};
  EXPECT_TRUE(part.tensor() == Tensor::of<uint8_t>({3, 2}, {1, 2, 5, 6, 9, 10}));
  std::vector<uint8_t> some(4);
  part.read(1, std::as_writable_bytes(std::span(some)));
  EXPECT_THAT(some, testing::ElementsAre(2, 5, 6, 9));
  EXPECT_EQ(part.span_of(1, 5).size(), 8U);
}

}  // namespace
}  // namespace troupe::core
