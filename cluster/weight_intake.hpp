#pragma once

#include <optional>
#include <vector>

#include "cluster/weight_store.hpp"
#include "codec/message.hpp"

namespace troupe::core {

// Gathers the weights that a launcher offers: from the cache, or else a chunk at a time.
class WeightIntake {
 public:
  explicit WeightIntake(WeightStore& store) : store_(&store) {}

  // Reads all that the cache has of them, in parallel. Equal bytes are asked for once.
  message::Wanted consider(message::Offer offer);
  void take(const message::Chunk& chunk);
  // In the order of the offer. Throws if one is missing.
  std::vector<Tensor> finish();

  int64_t bytes_received() const { return bytes_received_; }

 private:
  WeightStore* store_;
  std::vector<message::WeightName> names_;
  std::vector<Tensor> tensors_;
  std::optional<WeightStore::Upload> upload_;
  int64_t bytes_received_ = 0;
};

}  // namespace troupe::core
