#include "base/content_hash.hpp"

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

std::vector<std::byte> counting_bytes(size_t count) {
  std::vector<std::byte> bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(i % 251);
  return bytes;
}

// The values are from Python's hashlib.blake2b.
TEST(ContentHash, IsBlake2bOverTheHashesOfTheChunks) {
  const std::pair<size_t, const char*> cases[] = {
      {0, "0e5751c026e543b2e8ab2eb06099daa1d1e5df47778f7787faab45cdf12fe3a8"},
      {1, "fb9d7a94488e55b34e09bf0ae97ad41bac3947c02809d988264d6303ce8a351f"},
      {128, "18d56d4238451ca8d0aa0fc1dce5e8598863f6d19b76705ba33ad39740a4e91b"},
      {65536, "22aa9ce0fc6071bcf687742c64b853331bf957286b6f4f7b3935a93c5c9320ed"},
      {65537, "aa3045d0ea0685404ab1634e2b4238b6111e94a70507e80022545f6c77c1fb88"},
      {589824, "acafddc7818a31843fb19fb781f3eee51ffe22a313c6b9786239a959f3c8991a"},
      {1376556, "724616b9b110d8fad05c350bfde7cbc7e94d1576a7349502e9d7cceecf605a05"},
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
