#include "cluster/weight_store.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include <sys/mman.h>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "cluster/recipes.hpp"
#include "cluster/weight_fingerprints.hpp"
#include "cluster/weight_pages.hpp"
#include "compute/parallel.hpp"
#include "graph/model_file.hpp"

namespace troupe::core {
namespace {

bool is_worth_caching(const Weight& weight) {
  return weight.type != kString && weight.byte_size() >= WeightStore::kSmallestCachedBytes;
}

// The buffer pool would keep a freed block resident. That pays for the next weight of a layer's
// size, but not for a vocabulary's table.
void release_pages(const Tensor& tensor) {
  constexpr size_t kLargestKeptBytes = 16 << 20;
  if (tensor.byte_size() <= kLargestKeptBytes || !tensor.is_exclusive()) return;
  const std::span<std::byte> block = tensor.buffer()->bytes();
  madvise(block.data(), block.size(), MADV_DONTNEED);
}

// For after they were read, so that what came of another file is neither used nor kept.
void expect_same_sources(std::span<const Weight* const> weights) {
  for (const Weight* source : with_sources(weights)) expect_unchanged(source->stored);
}

// A later load needs only what was derived, so a full cache or memory should drop these first.
void mark_sources_as_spent(std::span<const Weight* const> weights) {
  for (const Weight* source : with_sources(weights)) {
    if (!source->stored) continue;
    if (const auto* file = dynamic_cast<const LeasedFile*>(file_behind(source->stored)))
      file->mark_as_spent(source->stored.bytes());
  }
}

bool is_usable_as_it_is(const Weight& weight) {
  return weight.stored && FileWeight::behind(weight.stored) == nullptr;
}

// Says so if memory may have run out because it holds what the disk should have.
Tensor evaluate_recipe(const Weight* weight) {
  const auto missed_the_disk = [](const Weight* source) {
    return source->stored && source->byte_size() >= WeightStore::kSmallestCachedBytes &&
           file_behind(source->stored) == nullptr &&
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

}  // namespace

// Eviction removes whatever it finds, so it gets a folder that holds nothing of the user's.
WeightStore::WeightStore(const std::filesystem::path& folder, uint64_t most_bytes)
    : folder_(folder.empty() ? folder : folder / "troupe-weights", most_bytes) {}

std::shared_ptr<const Program> WeightStore::pin(std::shared_ptr<const Program> imported) {
  const std::vector<const FileWeight*> weights = file_weights_of(*imported);
  size_t bytes = 0;
  for (const FileWeight* weight : weights) bytes += weight->bytes().size();
  if (bytes >= kSmallestCachedBytes) LeasedFile::prepare_for_leases();
  read_in_parallel(weights.size(), bytes,
                   [&](size_t i) { fingerprint_of(folder_.fingerprinter(), *weights[i]); });
  expect_same_outlines(*imported);

  const auto lies_in_file = [](const Port& port) {
    return FileWeight::behind(port.fallback) != nullptr;
  };
  if (std::ranges::none_of(imported->inputs, lies_in_file)) return imported;
  auto program = std::make_shared<Program>(*imported);
  for (Port& input : program->inputs)
    if (lies_in_file(input)) input.fallback = resolve({{Weight::of(input.fallback)}})[0];
  return program;
}

ContentHash WeightStore::read_and_hash(const WeightPart& part) {
  constexpr size_t kChunksAtOnce = 16;
  constexpr size_t kBytesAtOnce = kChunksAtOnce * ContentHash::kChunkBytes;
  bytes_hashed_ += part.byte_size();
  std::vector<ContentHash> chunks(divide_up(part.byte_size(), ContentHash::kChunkBytes));
  parallel_for(
      divide_up(part.byte_size(), kBytesAtOnce), kBytesAtOnce, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const Tensor bytes = chunk_of(part, i * kBytesAtOnce, kBytesAtOnce);
          std::ranges::copy(ContentHash::of_each_chunk(bytes.bytes()), &chunks[i * kChunksAtOnce]);
        }
      });
  return ContentHash::join(chunks);
}

ContentHash WeightStore::hash_of(const WeightPart& part) {
  if (part.whole.type() == kString) throw std::logic_error("strings have no content hash");
  if (part.byte_size() < kSmallestCachedBytes) return read_and_hash(part);
  const std::string name =
      fmt::format("{} from {} on axis {} of {} {}", part.count, part.first, part.axis, part.whole,
                  fingerprint_of(folder_.fingerprinter(), part.whole));
  const EntryKey key{EntryKey::Kind::kHash, ContentHash::of(std::as_bytes(std::span(name)))};
  ContentHash hash;
  if (const Entries known = find({key, sizeof hash}); !known.empty()) {
    std::memcpy(hash.bytes.data(), known[0]->bytes().data(), sizeof hash);
    return hash;
  }
  hash = read_and_hash(part);
  EntryWriter writer(folder_, key, sizeof hash);
  writer.append(std::as_bytes(std::span(hash.bytes)));
  writer.finish();
  return hash;
}

WeightStore::Entries WeightStore::share_parts(const Bundle& bundle,
                                              const std::shared_ptr<CacheEntry>& whole) {
  Entries entries = bundle.split(whole, folder_.fingerprinter());
  for (std::shared_ptr<CacheEntry>& entry : entries) entry = in_use_.share(std::move(entry));
  return entries;
}

WeightStore::Entries WeightStore::find(const Bundle& bundle) {
  Entries entries;
  for (const Bundle::Part& part : bundle.parts())
    entries.push_back(in_use_.find(part.key, part.bytes));
  if (std::ranges::count(entries, nullptr) == 0) return entries;
  const std::shared_ptr<CacheEntry> whole = CacheEntry::open(folder_, bundle.key());
  return whole && whole->bytes().size() == bundle.bytes() ? share_parts(bundle, whole) : Entries();
}

WeightStore::Entries WeightStore::derive(const Bundle& bundle,
                                         std::span<const Weight* const> weights) {
  constexpr size_t kBytesAtOnce = 16 << 20;
  std::optional<EntryWriter> writer;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Tensor result = evaluate_recipe(weights[i]);
    bytes_derived_ += result.byte_size();
    // Not before, since a writer that has no disk takes memory which the recipe may need.
    if (!writer) writer.emplace(folder_, bundle.key(), bundle.bytes());
    bundle.pad_up_to(bundle.parts()[i], *writer);
    for (std::span<const std::byte> rest = result.bytes(); !rest.empty();) {
      const std::span<const std::byte> piece = rest.first(std::min(rest.size(), kBytesAtOnce));
      writer->append(piece);
      drop_pages(result, piece);
      rest = rest.subspan(piece.size());
    }
    expect_same_sources(weights.subspan(i, 1));
    release_pages(result);
  }
  mark_sources_as_spent(weights);
  return share_parts(bundle, writer->finish());
}

std::vector<ContentHash> WeightStore::keys_of(std::span<const Weight* const> weights) {
  return recipe_keys(weights, [this](const Tensor& tensor) {
    return fingerprint_of(folder_.fingerprinter(), tensor);
  });
}

std::vector<WeightStore::Recipes> WeightStore::bundled(std::span<const Weight* const> weights,
                                                       std::span<const ContentHash> keys) {
  std::vector<Recipes> all;
  std::set<ContentHash> seen;
  const auto add = [&](size_t i, bool may_join) {
    if (!seen.insert(keys[i]).second) return false;
    const EntryKey key{EntryKey::Kind::kRecipe, keys[i]};
    if (!may_join || !all.back().bundle.add(key, weights[i]->byte_size()))
      all.push_back({{key, weights[i]->byte_size()}});
    all.back().weights.push_back(weights[i]);
    return true;
  };
  for (const std::span<const Weight* const> run : long_runs_in(weights)) {
    bool has_begun = false;
    for (const Weight* const& weight : run) has_begun |= add(&weight - weights.data(), has_begun);
  }
  for (size_t i = 0; i < weights.size(); ++i) add(i, false);
  // One thread reads or writes each file, so the largest start first and the others fill the time.
  std::ranges::stable_sort(all, std::greater(),
                           [](const Recipes& recipes) { return recipes.bundle.bytes(); });
  return all;
}

void WeightStore::find_each(std::span<Recipes> all) {
  size_t bytes = 0;
  for (const Recipes& recipes : all) bytes += recipes.bundle.bytes();
  read_in_parallel(all.size(), bytes, [&](size_t i) { all[i].entries = find(all[i].bundle); });
}

std::vector<Tensor> WeightStore::tensors_of(std::span<const Weight* const> weights,
                                            std::span<const ContentHash> keys,
                                            std::span<const Recipes> all) {
  std::map<ContentHash, std::shared_ptr<CacheEntry>> entries;
  for (const Recipes& recipes : all)
    for (const std::shared_ptr<CacheEntry>& entry : recipes.entries)
      entries[entry->key().hash] = entry;
  std::vector<Tensor> tensors(weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    if (const std::shared_ptr<CacheEntry>& entry = entries[keys[i]])
      tensors[i] = {weights[i]->type, weights[i]->shape, entry->bytes().data(), entry};
  return tensors;
}

std::vector<Tensor> WeightStore::find_derived(std::span<const Weight* const> weights) {
  std::vector<const Weight*> cached;
  std::vector<size_t> places;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i]->sources.empty() || !is_worth_caching(*weights[i])) continue;
    cached.push_back(weights[i]);
    places.push_back(i);
  }
  std::vector<ContentHash> keys;
  // An offer is considered outside the worker's pool.
  run_serially([&] { keys = keys_of(cached); });
  std::vector<Recipes> all = bundled(cached, keys);
  find_each(all);
  std::vector<Tensor> tensors(weights.size());
  for (size_t i = 0; const Tensor& tensor : tensors_of(cached, keys, all))
    tensors[places[i++]] = tensor;
  return tensors;
}

std::vector<Tensor> WeightStore::resolve_cached(std::span<const Weight* const> weights) {
  const std::vector<ContentHash> hashes = keys_of(weights);
  // Reading the model's structure made pages around each source resident.
  for (const Weight* source : with_sources(weights))
    if (source->stored) drop_pages(source->stored, source->stored.bytes());

  std::vector<Recipes> all = bundled(weights, hashes);
  find_each(all);
  std::vector<Recipes*> missing;
  for (Recipes& recipes : all)
    if (recipes.entries.empty()) missing.push_back(&recipes);
  std::atomic<size_t> next = 0;
  parallel_for(std::ssize(missing), kSmallestCachedBytes, [&](int64_t, int64_t) {
    for (size_t turn = next++; turn < missing.size(); turn = next++)
      missing[turn]->entries = derive(missing[turn]->bundle, missing[turn]->weights);
  });
  return tensors_of(weights, hashes, all);
}

std::vector<Tensor> WeightStore::resolve(std::span<const std::shared_ptr<const Weight>> weights) {
  std::vector<const Weight*> cached;
  std::vector<const Weight*> computed;
  for (const auto& weight : weights) {
    if (is_usable_as_it_is(*weight)) continue;
    (is_worth_caching(*weight) ? cached : computed).push_back(weight.get());
  }

  std::unordered_map<const Weight*, Tensor> derived;
  for (size_t i = 0; const Tensor& tensor : evaluate_recipes(computed))
    derived[computed[i++]] = file_behind(tensor) != nullptr ? tensor.clone() : tensor.aligned();
  expect_same_sources(computed);
  for (size_t i = 0; const Tensor& tensor : resolve_cached(cached)) derived[cached[i++]] = tensor;

  std::vector<Tensor> tensors;
  tensors.reserve(weights.size());
  for (const auto& weight : weights)
    tensors.push_back(is_usable_as_it_is(*weight) ? weight->stored : derived.at(weight.get()));
  return tensors;
}

}  // namespace troupe::core
