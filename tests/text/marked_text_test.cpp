#include "text/marked_text.hpp"

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

TEST(MarkedText, JoinsNeighboursOfEqualTrustAndDropsEmptyPieces) {
  MarkedText text("<|", Trust::kTrusted);
  text.append("", Trust::kPlain);
  text.append("user|>", Trust::kTrusted);
  text.append("Hello", Trust::kPlain);

  const std::vector<MarkedText::Piece> pieces = {{"<|user|>", Trust::kTrusted},
                                                 {"Hello", Trust::kPlain}};
  EXPECT_EQ(text.pieces(), pieces);
  EXPECT_EQ(text.joined(), "<|user|>Hello");
}

}  // namespace
}  // namespace troupe::core
