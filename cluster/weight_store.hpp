#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "base/content_hash.hpp"
#include "cluster/bundle.hpp"
#include "cluster/cache_folder.hpp"
#include "cluster/cache_settings.hpp"
#include "cluster/entries_in_use.hpp"
#include "graph/weight_part.hpp"

namespace troupe::core {

// The weights that a process was sent or has derived, named by content and mapped from a disk
// cache that processes share. Where the disk cannot be written, they live in memory. Thread-safe.
class WeightStore {
 public:
  // A smaller derived weight is computed in less time than a file takes to open.
  static constexpr size_t kSmallestCachedBytes = 64 << 10;

  using Entries = std::vector<std::shared_ptr<CacheEntry>>;

  // A bundle on its way in. It must not outlive the store. If a large one is dropped, the next
  // upload of that bundle begins with what has arrived.
  class Upload {
   public:
    // These throw a ClusterError for bytes that are not what begin() was promised. No piece spans
    // two weights.
    void append(std::span<const std::byte> bytes);
    Entries finish();
    // The next upload will begin afresh.
    void spoil() { writer_.spoil(); }

    // How much of one of the bundle's weights is there.
    size_t arrived_bytes(size_t part) const;
    bool is_whole() const { return part_ == bundle_.parts().size(); }

   private:
    friend WeightStore;
    Upload(WeightStore& store, Bundle bundle);

    const Bundle::Part& part() const { return bundle_.parts()[part_]; }
    void check(std::span<const std::byte> bytes);

    WeightStore* store_;
    Bundle bundle_;
    size_t part_ = 0;
    size_t arrived_of_part_ = 0;
    ContentHasher hasher_;
    EntryWriter writer_;
  };

  explicit WeightStore(const std::filesystem::path& folder,
                       uint64_t most_bytes = default_cache_bytes());

  // Reads the weights that lie in a model's files, so that from now on they are used as they are
  // now or not at all. Gives the program, with the defaults of its inputs out of those files.
  std::shared_ptr<const Program> pin(std::shared_ptr<const Program> imported);

  // The name that workers know these elements by, which are not strings.
  ContentHash hash_of(const WeightPart& part);

  // Hold on to the result: the cache may forget a weight at any time, but never takes one away.
  // It has all of a bundle's parts, or none.
  Entries find(const Bundle& bundle);
  Upload begin(Bundle bundle) { return {*this, std::move(bundle)}; }

  // Null for each weight that resolve() would have to make, or that is not derived. Hold on to
  // them.
  std::vector<Tensor> find_derived(std::span<const Weight* const> weights);

  // Each weight's tensor, which nothing can change. One that is derived, or that lies in a model's
  // file, comes from the cache or is made now.
  std::vector<Tensor> resolve(std::span<const std::shared_ptr<const Weight>> weights);

  // Work that the cache did not save.
  uint64_t bytes_hashed() const { return bytes_hashed_; }
  uint64_t bytes_derived() const { return bytes_derived_; }

 private:
  // Weights that are derived into one bundle.
  struct Recipes {
    Bundle bundle;
    std::vector<const Weight*> weights;
    Entries entries;
  };

  // One for each key, the largest first.
  static std::vector<Recipes> bundled(std::span<const Weight* const> weights,
                                      std::span<const ContentHash> keys);
  // Null where it has not been found or made.
  static std::vector<Tensor> tensors_of(std::span<const Weight* const> weights,
                                        std::span<const ContentHash> keys,
                                        std::span<const Recipes> all);

  ContentHash read_and_hash(const WeightPart& part);
  Entries share_parts(const Bundle& bundle, const std::shared_ptr<CacheEntry>& whole);
  Entries derive(const Bundle& bundle, std::span<const Weight* const> weights);
  std::vector<ContentHash> keys_of(std::span<const Weight* const> weights);
  void find_each(std::span<Recipes> all);
  std::vector<Tensor> resolve_cached(std::span<const Weight* const> weights);

  CacheFolder folder_;
  EntriesInUse in_use_;
  std::atomic<uint64_t> bytes_hashed_ = 0;
  std::atomic<uint64_t> bytes_derived_ = 0;
};

}  // namespace troupe::core
