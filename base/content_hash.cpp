#include "base/content_hash.hpp"

#include <algorithm>

#include <fmt/format.h>
// The newer interface needs the library started, and stops it at exit while threads may still hash.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "base/rounding.hpp"

namespace troupe::core {
namespace {

ContentHash sha256(std::span<const std::byte> content) {
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, content.data(), content.size());
  ContentHash hash;
  SHA256_Final(hash.bytes.data(), &state);
  return hash;
}

}  // namespace

ContentHash ContentHash::of(std::span<const std::byte> content) {
  return join(of_each_chunk(content));
}

std::vector<ContentHash> ContentHash::of_each_chunk(std::span<const std::byte> content) {
  std::vector<ContentHash> chunks(divide_up(content.size(), kChunkBytes));
  for (size_t i = 0; i < chunks.size(); ++i) {
    const std::span<const std::byte> rest = content.subspan(i * kChunkBytes);
    chunks[i] = sha256(rest.first(std::min(rest.size(), kChunkBytes)));
  }
  return chunks;
}

// The tree always has two levels, so a list of hashes cannot pass for content.
ContentHash ContentHash::join(std::span<const ContentHash> chunks) {
  return sha256(std::as_bytes(chunks));
}

std::string to_string(const ContentHash& hash) {
  return fmt::format("{:02x}", fmt::join(hash.bytes, ""));
}

void ContentHasher::add_chunks(std::span<const std::byte> content) {
  for (const ContentHash& chunk : ContentHash::of_each_chunk(content)) chunks_.push_back(chunk);
}

void ContentHasher::append(std::span<const std::byte> piece) {
  constexpr size_t kChunk = ContentHash::kChunkBytes;
  if (!open_chunk_.empty()) {
    const auto filling = piece.first(std::min(piece.size(), kChunk - open_chunk_.size()));
    open_chunk_.insert(open_chunk_.end(), filling.begin(), filling.end());
    if (open_chunk_.size() < kChunk) return;
    add_chunks(open_chunk_);
    piece = piece.subspan(filling.size());
  }
  const auto rest = piece.last(piece.size() % kChunk);
  add_chunks(piece.first(piece.size() - rest.size()));
  open_chunk_.assign(rest.begin(), rest.end());
}

ContentHash ContentHasher::finish() {
  add_chunks(open_chunk_);
  open_chunk_.clear();
  return ContentHash::join(chunks_);
}

}  // namespace troupe::core
