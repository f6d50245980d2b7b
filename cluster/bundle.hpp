#pragma once

#include <span>
#include <vector>

#include "cluster/cache_entry.hpp"
#include "graph/program.hpp"

namespace troupe::core {

// Weights that share one file of the cache. Most are a bundle of one. But a file takes a descriptor
// and a mapping, and a model may have more matrices of experts than a process can have of either.
class Bundle {
 public:
  struct Part {
    EntryKey key;
    size_t bytes;
    size_t offset;
  };

  Bundle(const EntryKey& key, size_t bytes) : parts_{{key, bytes, 0}} {}

  // False if it would grow too large.
  bool add(const EntryKey& key, size_t bytes);

  std::span<const Part> parts() const { return parts_; }
  size_t bytes() const { return parts_.back().offset + parts_.back().bytes; }
  EntryKey key() const;

  // Fills the gap, if any, between what has been written and that part.
  void pad_up_to(const Part& part, EntryWriter& writer) const;
  std::vector<std::shared_ptr<CacheEntry>> split(const std::shared_ptr<CacheEntry>& whole,
                                                 const Fingerprinter& fingerprinter) const;

 private:
  std::vector<Part> parts_;
};

// The weights to bundle: each long run of derived ones of one type and shape. As a rule that is
// one layer's, so its bundles stay the same when a cut moves.
std::vector<std::span<const Weight* const>> long_runs_in(std::span<const Weight* const> weights);

}  // namespace troupe::core
