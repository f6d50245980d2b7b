#include "base/content_hash.hpp"

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

std::vector<std::byte> counting_bytes(size_t count) {
  std::vector<std::byte> bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(i % 251);
  return bytes;
}

// The values are from Python's hashlib.sha256.
TEST(ContentHash, IsSha256OverTheHashesOfTheChunks) {
  const std::pair<size_t, const char*> cases[] = {
      {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
      {1, "1406e05881e299367766d313e26c05564ec91bf721d31726bd6e46e60689539a"},
      {128, "c0d17475e42f8306bb15402bf39bc431663d8de52ad2765c3d15f0b24d9ecaab"},
      {65536, "90df369a7383e1c6da72aa68c8f7fb6ab1ba311fad0f8bae602fee725c9f6596"},
      {65537, "3336dada1bbe58325af57f934fcdaf9f6e4b1ef05272dde5e177725364006842"},
      {589824, "997514a06fafd6dc7b1a39d65c633a8ae0a213171b4e944865c5a4d22d4f4a3a"},
      {1376556, "af8366fd09d15ac0813958bd9da83e272da8d25f61c8955746317ec2ea93cb4d"},
  };
  for (const auto& [size, want] : cases)
    EXPECT_EQ(to_string(ContentHash::of(counting_bytes(size))), want) << size;
}

TEST(ContentHash, IsTheSameHoweverTheContentIsCut) {
  constexpr size_t kChunk = ContentHash::kChunkBytes;
  const std::vector<std::byte> content = counting_bytes(3 * kChunk + 5);
  for (const size_t piece : {size_t{1000}, kChunk - 1, kChunk, kChunk + 1, 2 * kChunk + 7}) {
    ContentHasher hasher;
    for (size_t start = 0; start < content.size(); start += piece) {
      hasher.append(std::span(content).subspan(start, std::min(piece, content.size() - start)));
      hasher.append({});
    }
    EXPECT_EQ(hasher.finish(), ContentHash::of(content)) << piece;
  }
}

}  // namespace
}  // namespace troupe::core
