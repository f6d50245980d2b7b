#include "compute/page_store.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace troupe::core {

// A chunk has each part of all its pages side by side, since a head reads them one after another.
PageStore::Page PageStore::page(int32_t number, int64_t parts, size_t part_bytes) {
  constexpr size_t kChunkBytes = 512 << 10;
  const size_t page_bytes = std::max<size_t>(parts * part_bytes, 1);
  if (chunks_.empty()) page_bytes_ = page_bytes;
  if (number < 0 || page_bytes != page_bytes_)
    throw InputError("there is no page {} of {} bytes", number, page_bytes);

  const auto pages_in_chunk = static_cast<int32_t>(std::max<size_t>(kChunkBytes / page_bytes, 1));
  std::shared_ptr<Buffer>& chunk = chunks_[number / pages_in_chunk];
  if (!chunk) {
    chunk = Buffer::allocate(pages_in_chunk * page_bytes);
    std::ranges::fill(chunk->bytes(), std::byte{0});
  }
  return {chunk->bytes().data() + number % pages_in_chunk * part_bytes,
          pages_in_chunk * part_bytes};
}

}  // namespace troupe::core
