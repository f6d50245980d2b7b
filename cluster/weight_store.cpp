#include "cluster/weight_store.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <sys/mman.h>

#include "base/error.hpp"
#include "cluster/recipes.hpp"
#include "cluster/weight_pages.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// How long an upload waits for find(), in case its launcher has died.
constexpr std::chrono::hours kArrivalLifetime(1);

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Pages are dropped slice by slice, so that hashing a model never holds much of it.
ContentHash hash_in_parallel(const Tensor& tensor) {
  constexpr size_t kChunksInSlice = 64;
  constexpr size_t kSliceBytes = kChunksInSlice * ContentHash::kChunkBytes;
  const std::span<const std::byte> bytes = tensor.bytes();
  const auto pieces_of = [&](size_t size) { return (bytes.size() + size - 1) / size; };
  std::vector<ContentHash> chunks(pieces_of(ContentHash::kChunkBytes));
  parallel_for(pieces_of(kSliceBytes), kSliceBytes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto rest = bytes.subspan(i * kSliceBytes);
      const auto slice = rest.first(std::min(rest.size(), kSliceBytes));
      std::ranges::copy(ContentHash::of_each_chunk(slice), &chunks[i * kChunksInSlice]);
      drop_pages(tensor, slice);
    }
  });
  return ContentHash::join(chunks);
}

// The buffer pool would keep a freed block resident. That pays for the next weight of a layer's
// size, but not for a vocabulary's table.
void release_pages(const Tensor& tensor) {
  constexpr size_t kLargestKeptBytes = 16 << 20;
  if (tensor.byte_size() <= kLargestKeptBytes || !tensor.is_exclusive()) return;
  const std::span<std::byte> block = tensor.buffer()->bytes();
  madvise(block.data(), block.size(), MADV_DONTNEED);
}

// If a model is overwritten after it was hashed, what is derived from it must not get the old name.
void expect_same_sources(const Weight* weight, const ContentHash& key,
                         std::chrono::system_clock::time_point hashed_at) {
  const auto is_in_doubt = [&](const Weight* source) {
    if (!source->stored) return false;
    const auto* file = dynamic_cast<const MappedFile*>(source->stored.buffer().get());
    return file != nullptr && may_have_changed(*file, hashed_at);
  };
  if (std::ranges::none_of(with_sources({&weight, 1}), is_in_doubt)) return;
  const auto hash_afresh = [](const Tensor& tensor) { return hash_in_parallel(tensor); };
  if (recipe_keys({&weight, 1}, hash_afresh)[0] != key)
    throw InputError("a file of the model was overwritten while it was being loaded");
}

// Says so if memory may have run out because it holds what the disk should have.
Tensor evaluate_recipe(const Weight* weight) {
  const auto missed_the_disk = [](const Weight* source) {
    return source->stored && file_behind(source->stored) == nullptr &&
           dynamic_cast<const CacheEntry*>(source->stored.buffer().get()) != nullptr;
  };
  try {
    return std::move(evaluate_recipes({&weight, 1})[0]);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kLimit ||
        std::ranges::none_of(with_sources({&weight, 1}), missed_the_disk))
      throw;
    throw LimitError(
        "{}; weights are in memory instead of the disk cache, which is full or cannot be written",
        error.what());
  }
}

Tensor tensor_in(const std::shared_ptr<CacheEntry>& entry, ElementType type, const Shape& shape) {
  return {type, shape, entry->bytes().data(), entry};
}

}  // namespace

std::filesystem::path WeightStore::default_folder() {
  using Path = std::filesystem::path;
  if (const Path own = environment_value("TROUPE_CACHE"); !own.empty()) return own;
  if (const Path all = environment_value("XDG_CACHE_HOME"); !all.empty()) return all / "troupe";
  if (const Path home = environment_value("HOME"); !home.empty()) return home / ".cache/troupe";
  return {};
}

uint64_t WeightStore::default_most_bytes() {
  const std::string_view text = environment_value("TROUPE_CACHE_BYTES");
  if (text.empty()) return kDefaultMostBytes;
  uint64_t bytes = 0;
  const std::from_chars_result parsed = std::from_chars(text.begin(), text.end(), bytes);
  if (parsed.ec != std::errc() || parsed.ptr != text.end())
    throw InputError("TROUPE_CACHE_BYTES is \"{}\", which is not a number of bytes", text);
  return bytes;
}

// Eviction removes whatever it finds, so it gets a folder that holds nothing of the user's.
WeightStore::WeightStore(const std::filesystem::path& folder, uint64_t most_bytes)
    : folder_(folder.empty() ? folder : folder / "troupe-weights", most_bytes) {}

ContentHash WeightStore::hash_of(const Tensor& tensor) {
  if (tensor.type() == kString) throw std::logic_error("strings have no content hash");
  const auto* entry = dynamic_cast<const CacheEntry*>(tensor.buffer().get());
  if (entry != nullptr && entry->key().kind == EntryKey::Kind::kContent &&
      entry->bytes().size() == tensor.byte_size())
    return entry->key().hash;

  const MappedFile* file = file_behind(tensor);
  const auto compute = [&] {
    bytes_hashed_ += tensor.byte_size();
    return hash_in_parallel(tensor);
  };
  if (file == nullptr || entry != nullptr || tensor.size() == 0) return compute();
  return file_hashes_.get(*file, tensor.bytes(), compute);
}

ContentHash WeightStore::hash_of(const WeightPart& part) {
  if (part.axis < 0) return hash_of(part.whole);
  const auto compute = [&] {
    constexpr size_t kBytesAtOnce = 16 * ContentHash::kChunkBytes;
    bytes_hashed_ += part.byte_size();
    ContentHasher hasher;
    for (size_t start = 0; start < part.byte_size(); start += kBytesAtOnce)
      hasher.append(chunk_of(part, start, kBytesAtOnce).bytes());
    return hasher.finish();
  };
  const auto* file = dynamic_cast<const MappedFile*>(part.whole.buffer().get());
  if (file == nullptr || part.byte_size() == 0) return compute();
  const std::string spacing =
      fmt::format("-{}-runs-{:x}", part.whole.shape().product(0, part.axis), part.byte_size());
  return file_hashes_.get(*file, part.span_of(0, part.byte_size()), compute, spacing);
}

std::shared_ptr<CacheEntry> WeightStore::share(std::shared_ptr<CacheEntry> entry) {
  const std::scoped_lock lock(mutex_);
  if (in_use_.size() > next_sweep_) {
    std::erase_if(in_use_, [](const auto& item) { return item.second.expired(); });
    next_sweep_ = 2 * in_use_.size();
  }
  std::weak_ptr<CacheEntry>& shared = in_use_[entry->key()];
  if (std::shared_ptr<CacheEntry> earlier = shared.lock()) return earlier;
  shared = entry;
  return entry;
}

std::shared_ptr<CacheEntry> WeightStore::find_entry(const EntryKey& key, size_t bytes) {
  std::shared_ptr<CacheEntry> entry;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto used = in_use_.find(key); used != in_use_.end()) entry = used->second.lock();
  }
  if (!entry) entry = CacheEntry::open(folder_, key);
  return entry && entry->bytes().size() == bytes ? share(std::move(entry)) : nullptr;
}

std::optional<Tensor> WeightStore::find(const ContentHash& hash, ElementType type,
                                        const Shape& shape) {
  if (type == kString || type == kUndefined) return std::nullopt;
  const std::shared_ptr<CacheEntry> entry =
      find_entry({EntryKey::Kind::kContent, hash}, shape.element_count() * size_of(type));
  if (!entry) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  arrivals_.erase(hash);
  return tensor_in(entry, type, shape);
}

WeightStore::Upload WeightStore::begin(const ContentHash& hash, size_t bytes) {
  const auto now = std::chrono::steady_clock::now();
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(arrivals_, [&](const auto& arrival) { return arrival.second.kept_until < now; });
  }
  return {*this, hash, bytes};
}

WeightStore::Upload::Upload(WeightStore& store, const ContentHash& hash, size_t bytes)
    : store_(&store),
      hash_(hash),
      writer_(store.folder_, {EntryKey::Kind::kContent, hash}, bytes) {}

void WeightStore::Upload::append(std::span<const std::byte> bytes) {
  if (bytes.size() > missing_bytes())
    throw ClusterError("weight {} got {} bytes too many", hash_, bytes.size() - missing_bytes());
  hasher_.append(bytes);
  writer_.append(bytes);
}

void WeightStore::Upload::finish() {
  if (finished_) return;
  if (missing_bytes() > 0)
    throw ClusterError("weight {} lacks its last {} bytes", hash_, missing_bytes());
  if (const ContentHash actual = hasher_.finish(); actual != hash_)
    throw ClusterError("weight {} arrived damaged: its hash is {}", hash_, actual);
  const Arrival arrival{store_->share(writer_.finish()),
                        std::chrono::steady_clock::now() + kArrivalLifetime};
  finished_ = true;
  const std::scoped_lock lock(store_->mutex_);
  store_->arrivals_[hash_] = arrival;
}

std::shared_ptr<CacheEntry> WeightStore::derive(const Weight& weight, const EntryKey& key,
                                                std::chrono::system_clock::time_point hashed_at) {
  const Tensor result = evaluate_recipe(&weight);
  bytes_derived_ += result.byte_size();
  EntryWriter writer(folder_, key, result.byte_size());
  writer.append(result.bytes());
  expect_same_sources(&weight, key.hash, hashed_at);
  release_pages(result);
  drop_pages(result, result.bytes());
  return share(writer.finish());
}

std::vector<Tensor> WeightStore::resolve_cached(std::span<const Weight* const> weights) {
  const auto hashed_at = std::chrono::system_clock::now();
  const std::vector<ContentHash> hashes =
      recipe_keys(weights, [this](const Tensor& tensor) { return hash_of(tensor); });
  // Reading the model's structure made pages around each source resident.
  for (const Weight* source : with_sources(weights))
    if (source->stored) drop_pages(source->stored, source->stored.bytes());

  std::map<ContentHash, std::shared_ptr<CacheEntry>> entries;
  std::vector<size_t> missing;
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto [entry, is_new] = entries.try_emplace(hashes[i]);
    if (!is_new) continue;
    entry->second = find_entry({EntryKey::Kind::kRecipe, hashes[i]}, weights[i]->byte_size());
    if (!entry->second) missing.push_back(i);
  }
  // One thread writes each file, so the largest start first and the others fill the time beside.
  std::ranges::stable_sort(missing, std::greater(),
                           [&](size_t i) { return weights[i]->byte_size(); });
  std::atomic<size_t> next = 0;
  parallel_for(std::ssize(missing), kSmallestCachedBytes, [&](int64_t, int64_t) {
    for (size_t turn = next++; turn < missing.size(); turn = next++) {
      const size_t i = missing[turn];
      entries.at(hashes[i]) = derive(*weights[i], {EntryKey::Kind::kRecipe, hashes[i]}, hashed_at);
    }
  });

  std::vector<Tensor> tensors;
  tensors.reserve(weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    tensors.push_back(tensor_in(entries.at(hashes[i]), weights[i]->type, weights[i]->shape));
  return tensors;
}

std::vector<Tensor> WeightStore::resolve(std::span<const std::shared_ptr<const Weight>> weights) {
  std::vector<const Weight*> cached;
  std::vector<const Weight*> computed;
  for (const auto& weight : weights) {
    if (weight->stored) continue;
    const bool is_cached = weight->type != kString && weight->byte_size() >= kSmallestCachedBytes;
    (is_cached ? cached : computed).push_back(weight.get());
  }

  std::unordered_map<const Weight*, Tensor> derived;
  for (size_t i = 0; const Tensor& tensor : evaluate_recipes(computed))
    derived[computed[i++]] = tensor.aligned();
  for (size_t i = 0; const Tensor& tensor : resolve_cached(cached)) derived[cached[i++]] = tensor;

  std::vector<Tensor> tensors;
  tensors.reserve(weights.size());
  for (const auto& weight : weights)
    tensors.push_back(weight->stored ? weight->stored : derived.at(weight.get()));
  return tensors;
}

}  // namespace troupe::core
