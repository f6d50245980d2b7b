#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cluster/weight_store.hpp"
#include "codec/message.hpp"

namespace troupe::core {

// Gathers the weights that a launcher offers: from the cache, or else a chunk at a time. One that
// only goes into weights which the cache has already is neither read nor asked for.
class WeightIntake {
 public:
  struct Delivery {
    Tensor plan;
    std::vector<Tensor> offered;  // in their order, with stand-ins for those that are not needed
    std::vector<Tensor> derived;  // held, since the cache may forget them
  };

  explicit WeightIntake(WeightStore& store) : store_(&store) {}

  // Reads what the cache has for the plan, in parallel. Equal bytes are asked for once.
  message::Wanted consider(message::Offer offer);
  void take(const message::Chunk& chunk);
  // Throws if a weight is missing.
  Delivery finish();

  int64_t bytes_received() const { return bytes_received_; }

 private:
  enum class Need { kNone, kAlone, kInABundle };

  std::vector<Need> find_derived();
  void keep(const WeightStore::Entries& entries);

  WeightStore* store_;
  std::vector<message::WeightName> names_;
  Delivery delivery_;
  std::map<uint32_t, Bundle> awaited_;  // by the number of its first weight
  std::optional<WeightStore::Upload> upload_;
  std::map<ContentHash, std::shared_ptr<CacheEntry>> arrived_;
  int64_t bytes_received_ = 0;
};

}  // namespace troupe::core
