#include "cluster/weight_pages.hpp"

#include <algorithm>

#include "cluster/cache_entry.hpp"

namespace troupe::core {
namespace {

Tensor borrowed_chunk(const Tensor& weight, size_t start, size_t size) {
  const std::span<const std::byte> bytes = weight.bytes().subspan(start, size);
  const std::shared_ptr<const void> owner(
      nullptr, [weight, bytes](const void*) { drop_pages(weight, bytes); });
  return {kUint8, {std::ssize(bytes)}, bytes.data(), Buffer::borrow(bytes, owner)};
}

// A narrow part's few bytes lie in many pages, so those are dropped after each `step` bytes.
Tensor copied_chunk(const WeightPart& part, size_t start, size_t size, size_t step) {
  Tensor copy(kUint8, {static_cast<int64_t>(size)});
  for (size_t done = 0; done < size; done += step) {
    const size_t count = std::min(step, size - done);
    part.read(start + done, {copy.mutable_data() + done, count});
    drop_pages(part.whole, part.span_of(start + done, start + done + count));
  }
  return copy;
}

}  // namespace

void drop_pages(const Tensor& tensor, std::span<const std::byte> bytes) {
  if (const MappedFile* file = file_behind(tensor)) file->drop_pages(bytes);
}

Tensor chunk_of(const WeightPart& part, size_t start, size_t most_bytes) {
  const size_t size = std::min(most_bytes, part.byte_size() - start);
  if (part.axis < 0) return borrowed_chunk(part.whole, start, size);
  const double density = static_cast<double>(part.byte_size()) / part.whole.byte_size();
  return copied_chunk(part, start, size, std::max<size_t>(1, most_bytes * density));
}

}  // namespace troupe::core
