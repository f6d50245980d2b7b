#include "cluster/weight_pages.hpp"

#include <algorithm>
#include <atomic>

#include "base/rounding.hpp"
#include "cluster/cache_entry.hpp"
#include "compute/parallel.hpp"
#include "graph/model_file.hpp"

namespace troupe::core {
namespace {

void copy_out(const WeightPart& part, size_t start, std::span<std::byte> into) {
  // A narrow part's few bytes lie in many pages, so those are dropped after each step.
  const double density = static_cast<double>(part.byte_size()) / part.whole.byte_size();
  const size_t step = std::max<size_t>(1, into.size() * density);
  for (size_t done = 0; done < into.size(); done += step) {
    const size_t count = std::min(step, into.size() - done);
    part.read(start + done, into.subspan(done, count));
    drop_pages(part.whole, part.span_of(start + done, start + done + count));
  }
}

}  // namespace

const MappedFile* file_behind(const Tensor& tensor) {
  if (const FileWeight* weight = FileWeight::behind(tensor)) return &weight->file();
  const auto* entry = dynamic_cast<const CacheEntry*>(tensor.buffer().get());
  return entry == nullptr ? nullptr : dynamic_cast<const MappedFile*>(entry->holder().get());
}

void drop_pages(const Tensor& tensor, std::span<const std::byte> bytes) {
  if (const MappedFile* file = file_behind(tensor)) file->drop_pages(bytes);
}

void read_in_parallel(size_t count, size_t bytes_in_all, FunctionRef<void(size_t)> read) {
  constexpr size_t kFewestBytesForThreads = 16 << 20;
  std::atomic<size_t> next = 0;
  const auto take_turns = [&](int64_t = 0, int64_t = 0) {
    for (size_t index = next++; index < count; index = next++) read(index);
  };
  if (bytes_in_all < kFewestBytesForThreads) return run_serially([&] { take_turns(); });
  ThreadPool(0).execute([&] { parallel_for(count, kLeastParallelCost, take_turns); });
}

std::vector<Fingerprint> fingerprint_chunks(const Fingerprinter& fingerprinter,
                                            std::span<const std::byte> bytes,
                                            const MappedFile* file) {
  constexpr size_t kChunkBytes = Fingerprinter::kChunkBytes;
  constexpr size_t kSliceBytes = 16 * kChunkBytes;
  const auto piece = [&](size_t start, size_t size) {
    return bytes.subspan(start, std::min(size, bytes.size() - start));
  };
  std::vector<Fingerprint> chunks(divide_up(bytes.size(), kChunkBytes));
  parallel_for(divide_up(bytes.size(), kSliceBytes), kSliceBytes, [&](int64_t begin, int64_t end) {
    for (size_t start = begin * kSliceBytes; start < end * kSliceBytes; start += kSliceBytes) {
      const std::span<const std::byte> slice = piece(start, kSliceBytes);
      for (size_t at = start; at < start + slice.size(); at += kChunkBytes)
        chunks[at / kChunkBytes] = fingerprinter.of(piece(at, kChunkBytes));
      if (file != nullptr) file->drop_pages(slice);
    }
  });
  return chunks;
}

Tensor chunk_of(const WeightPart& part, size_t start, size_t most_bytes) {
  const size_t size = std::min(most_bytes, part.byte_size() - start);
  if (part.axis < 0 && file_behind(part.whole) == nullptr) {
    const std::span<const std::byte> bytes = part.whole.bytes().subspan(start, size);
    const auto owner = std::make_shared<const Tensor>(part.whole);
    return {kUint8, {std::ssize(bytes)}, bytes.data(), Buffer::borrow(bytes, owner)};
  }
  Tensor copy(kUint8, {static_cast<int64_t>(size)});
  copy_out(part, start, {copy.mutable_data(), size});
  return copy;
}

message::Chunk read_pieces(const message::Fetch& fetch,
                           FunctionRef<WeightPart(const ContentHash&)> weight_named) {
  std::vector<WeightPart> weights;
  weights.reserve(fetch.pieces.size());
  int64_t size = 0;
  for (const auto& [name, start, bytes] : fetch.pieces) {
    const size_t whole = weights.emplace_back(weight_named(name)).byte_size();
    if (start > whole || bytes > whole - start)
      throw ClusterError("weight {} has only {} bytes", name, whole);
    size += bytes;
  }
  Tensor chunk(kUint8, {size});
  std::byte* next = chunk.mutable_data();
  for (size_t i = 0; i < weights.size(); ++i) {
    copy_out(weights[i], fetch.pieces[i].start, {next, fetch.pieces[i].bytes});
    next += fetch.pieces[i].bytes;
  }
  return {std::move(chunk)};
}

}  // namespace troupe::core
