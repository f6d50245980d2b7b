#include "compute/page_store.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

// A chunk has each part of all its pages side by side, since a head reads them one after another.
PageStore::Page PageStore::page(int32_t number, int64_t parts, size_t part_bytes) {
  constexpr size_t kChunkBytes = 512 << 10;
  const size_t page_bytes = std::max<size_t>(parts * part_bytes, 1);
  if (chunks_.empty()) {
    page_bytes_ = page_bytes;
    pages_in_chunk_ = static_cast<int32_t>(std::max<size_t>(kChunkBytes / page_bytes, 1));
  }
  if (number < 0 || page_bytes != page_bytes_)
    throw InputError("there is no page {} of {} bytes", number, page_bytes);

  if (latest_chunk_ == nullptr || number < latest_first_ ||
      number - latest_first_ >= pages_in_chunk_) {
    latest_chunk_ = chunk(number / pages_in_chunk_);
    latest_first_ = number - number % pages_in_chunk_;
  }
  return {latest_chunk_ + (number - latest_first_) * part_bytes, pages_in_chunk_ * part_bytes};
}

std::byte* PageStore::chunk(int32_t number) {
  std::shared_ptr<Buffer>& chunk = chunks_[number];
  if (!chunk) {
    chunk = Buffer::allocate(pages_in_chunk_ * page_bytes_);
    // Most of this is the system's work of mapping fresh memory.
    parallel_for(pages_in_chunk_, page_bytes_, [&](int64_t begin, int64_t end) {
      std::fill_n(&chunk->bytes()[begin * page_bytes_], (end - begin) * page_bytes_, std::byte{0});
    });
  }
  return chunk->bytes().data();
}

}  // namespace troupe::core
