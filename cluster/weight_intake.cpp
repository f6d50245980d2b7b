#include "cluster/weight_intake.hpp"

#include <set>

#include "cluster/weight_pages.hpp"

namespace troupe::core {

message::Wanted WeightIntake::consider(message::Offer offer) {
  names_ = std::move(offer.weights);
  tensors_.assign(names_.size(), {});
  size_t bytes = 0;
  for (const auto& [hash, type, shape] : names_) bytes += shape.element_count() * size_of(type);
  read_in_parallel(names_.size(), bytes, [&](size_t i) {
    const auto& [hash, type, shape] = names_[i];
    tensors_[i] = store_->find(hash, type, shape).value_or(Tensor());
  });
  message::Wanted wanted;
  std::set<ContentHash> asked;
  for (uint32_t i = 0; i < names_.size(); ++i)
    if (!tensors_[i] && asked.insert(names_[i].hash).second) wanted.weights.push_back(i);
  return wanted;
}

void WeightIntake::take(const message::Chunk& chunk) {
  if (chunk.weight >= tensors_.size()) throw ClusterError("a chunk is of no offered weight");
  const auto& [hash, type, shape] = names_[chunk.weight];
  if (!upload_) upload_.emplace(store_->begin(hash, shape.element_count() * size_of(type)));
  upload_->append(chunk.bytes.bytes());
  bytes_received_ += chunk.bytes.size();
  if (upload_->missing_bytes() > 0) return;
  upload_->finish();
  upload_.reset();
  tensors_[chunk.weight] = store_->find(hash, type, shape).value_or(Tensor());
}

std::vector<Tensor> WeightIntake::finish() {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const auto& [hash, type, shape] = names_[i];
    if (!tensors_[i]) tensors_[i] = store_->find(hash, type, shape).value_or(Tensor());
    if (!tensors_[i]) throw ClusterError("weight {} has not arrived", hash);
  }
  return std::exchange(tensors_, {});
}

}  // namespace troupe::core
