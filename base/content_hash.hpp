#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace troupe::core {

// Names bytes alike on every machine, and so that no others can be made to get their name: SHA-256
// over the SHA-256 of each chunk. Chunks can be hashed in parallel, or as they arrive.
struct ContentHash {
  static constexpr size_t kChunkBytes = 64 << 10;

  std::array<uint8_t, 32> bytes{};

  static ContentHash of(std::span<const std::byte> content);

  // The two levels of the tree. Every chunk but the last is kChunkBytes long, and none is empty.
  static std::vector<ContentHash> of_each_chunk(std::span<const std::byte> content);
  static ContentHash join(std::span<const ContentHash> chunks);

  friend auto operator<=>(const ContentHash&, const ContentHash&) = default;
};

// 64 hexadecimal digits.
std::string to_string(const ContentHash& hash);

// Hashes content that comes in pieces of any size.
class ContentHasher {
 public:
  void append(std::span<const std::byte> piece);
  ContentHash finish();

 private:
  void add_chunks(std::span<const std::byte> content);

  std::vector<ContentHash> chunks_;
  std::vector<std::byte> open_chunk_;
};

}  // namespace troupe::core
