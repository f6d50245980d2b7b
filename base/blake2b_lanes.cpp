#include "base/blake2b_lanes.hpp"

#include <bit>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/blake2b_lanes.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

// Two lanes are no faster than libsodium, and vectors of unknown length cannot fill an array.
#if HWY_MAX_BYTES < 32 || HWY_HAVE_SCALABLE || HWY_TARGET == HWY_SVE_256

size_t hash_in_lanes(std::span<const std::byte>, ContentHash*) {
  return 0;
}

#else

namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::CappedTag<uint64_t, 8>;
using Words = hn::Vec<WordTag>;

// BLAKE2b is defined in RFC 7693.
constexpr size_t kBlockWords = 16;
constexpr size_t kBlockBytes = kBlockWords * sizeof(uint64_t);
constexpr size_t kStateWords = 8;
constexpr size_t kRounds = 12;
constexpr uint64_t kParameters = 0x01010000 | sizeof(ContentHash);  // no key, no tree
constexpr uint64_t kInitialState[kStateWords] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
constexpr uint8_t kSchedule[][kBlockWords] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0}};

constexpr size_t kLanes = hn::MaxLanes(WordTag());
constexpr size_t kPrefetchBytes = 4 * kBlockBytes;

// Gives words[i] the i-th word of each lane's chunk, by transposing a square of them.
HWY_INLINE void load_words(const std::byte* first, Words* HWY_RESTRICT words) {
  const WordTag d;
  const hn::Repartition<uint8_t, WordTag> bytes;
  Words rows[kLanes];
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const auto* row = reinterpret_cast<const uint8_t*>(first + lane * ContentHash::kChunkBytes);
    hwy::Prefetch(row + kPrefetchBytes);
    words[lane] = hn::BitCast(d, hn::LoadU(bytes, row));
  }
#pragma GCC unroll 3
  for (size_t width = 1; width < kLanes; width *= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes; ++i) rows[i] = words[i];
#pragma GCC unroll 4
    for (size_t i = 0; i < kLanes / 2; ++i) {
      words[i] = hn::ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
      words[i + kLanes / 2] = hn::ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
    }
  }
}

// One shuffle, where AVX2 would need three instructions.
template <int kBits>
HWY_INLINE Words rotate_by_bytes(Words words) {
  constexpr uint64_t kLow = std::rotr(uint64_t{0x0706050403020100}, kBits);
  alignas(16) static constexpr uint64_t kPlaces[] = {kLow, kLow + 0x0808080808080808};
  return hn::TableLookupBytes(words, hn::LoadDup128(WordTag(), kPlaces));
}

HWY_INLINE void mix(Words& a, Words& b, Words& c, Words& d, Words x, Words y) {
  a = a + x + b;
  d = rotate_by_bytes<32>(d ^ a);
  c = c + d;
  b = rotate_by_bytes<24>(b ^ c);
  a = a + y + b;
  d = rotate_by_bytes<16>(d ^ a);
  c = c + d;
  b = hn::RotateRight<63>(b ^ c);
}

// `bytes_so_far` includes this block.
HWY_INLINE void compress(Words* state, const Words* block, uint64_t bytes_so_far) {
  const WordTag d;
  Words v[2 * kStateWords];
#pragma GCC unroll 8
  for (size_t i = 0; i < kStateWords; ++i) {
    v[i] = state[i];
    v[i + kStateWords] = hn::Set(d, kInitialState[i]);
  }
  v[12] = v[12] ^ hn::Set(d, bytes_so_far);
  if (bytes_so_far == ContentHash::kChunkBytes) v[14] = hn::Not(v[14]);
  for (size_t round = 0; round < kRounds; ++round) {
    const uint8_t* order = kSchedule[round % std::size(kSchedule)];
    mix(v[0], v[4], v[8], v[12], block[order[0]], block[order[1]]);
    mix(v[1], v[5], v[9], v[13], block[order[2]], block[order[3]]);
    mix(v[2], v[6], v[10], v[14], block[order[4]], block[order[5]]);
    mix(v[3], v[7], v[11], v[15], block[order[6]], block[order[7]]);
    mix(v[0], v[5], v[10], v[15], block[order[8]], block[order[9]]);
    mix(v[1], v[6], v[11], v[12], block[order[10]], block[order[11]]);
    mix(v[2], v[7], v[8], v[13], block[order[12]], block[order[13]]);
    mix(v[3], v[4], v[9], v[14], block[order[14]], block[order[15]]);
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kStateWords; ++i) state[i] = state[i] ^ v[i] ^ v[i + kStateWords];
}

void hash_one_chunk_a_lane(const std::byte* chunks, ContentHash* hashes) {
  const WordTag d;
  Words state[kStateWords];
  for (size_t i = 0; i < kStateWords; ++i)
    state[i] = hn::Set(d, kInitialState[i] ^ (i == 0 ? kParameters : 0));
  for (size_t offset = 0; offset < ContentHash::kChunkBytes; offset += kBlockBytes) {
    Words block[kBlockWords];
    for (size_t word = 0; word < kBlockWords; word += kLanes)
      load_words(chunks + offset + word * sizeof(uint64_t), block + word);
    compress(state, block, offset + kBlockBytes);
  }
  for (size_t word = 0; word < sizeof(ContentHash) / sizeof(uint64_t); ++word) {
    uint64_t lanes[kLanes];
    hn::StoreU(state[word], d, lanes);
    for (size_t lane = 0; lane < kLanes; ++lane)
      std::memcpy(&hashes[lane].bytes[word * sizeof(uint64_t)], &lanes[lane], sizeof(uint64_t));
  }
}

size_t hash_in_lanes(std::span<const std::byte> content, ContentHash* hashes) {
  const size_t count = content.size() / ContentHash::kChunkBytes;
  if (count < kLanes) return 0;
  for (size_t next = 0; next < count; next += kLanes) {
    const size_t first = HWY_MIN(next, count - kLanes);  // The last group overlaps the one before.
    hash_one_chunk_a_lane(&content[first * ContentHash::kChunkBytes], hashes + first);
  }
  return count;
}

#endif

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(hash_in_lanes);

size_t hash_chunks_in_lanes(std::span<const std::byte> content, ContentHash* hashes) {
  return HWY_DYNAMIC_DISPATCH(hash_in_lanes)(content, hashes);
}

}  // namespace troupe::core
#endif
