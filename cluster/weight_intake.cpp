#include "cluster/weight_intake.hpp"

#include <set>

#include "cluster/weight_pages.hpp"
#include "codec/plan_codec.hpp"
#include "graph/derived_weights.hpp"

namespace troupe::core {

void WeightIntake::find_derived() {
  for (const auto& [hash, type, shape] : names_)
    delivery_.offered.push_back(WeightStore::stand_in(hash, type, shape));
  const Plan plan = decode_plan(delivery_.plan.bytes(), delivery_.offered);
  const std::vector<const Weight*> constants = constants_of(plan.program);
  delivery_.derived = store_->find_derived(constants);

  std::vector<const Weight*> lacking;
  for (size_t i = 0; i < constants.size(); ++i)
    if (!delivery_.derived[i]) lacking.push_back(constants[i]);
  std::set<const Buffer*> needed;
  for (const Weight* weight : with_sources(lacking))
    if (weight->stored) needed.insert(weight->stored.buffer().get());
  for (Tensor& tensor : delivery_.offered)
    if (needed.contains(tensor.buffer().get())) tensor = {};
}

message::Wanted WeightIntake::consider(message::Offer offer) {
  names_ = std::move(offer.weights);
  delivery_ = {std::move(offer.plan)};
  find_derived();

  std::vector<Tensor>& tensors = delivery_.offered;
  size_t bytes = 0;
  for (size_t i = 0; i < names_.size(); ++i)
    if (!tensors[i]) bytes += names_[i].shape.element_count() * size_of(names_[i].type);
  read_in_parallel(names_.size(), bytes, [&](size_t i) {
    const auto& [hash, type, shape] = names_[i];
    if (!tensors[i]) tensors[i] = store_->find(hash, type, shape).value_or(Tensor());
  });
  message::Wanted wanted;
  std::set<ContentHash> asked;
  for (uint32_t i = 0; i < names_.size(); ++i)
    if (!tensors[i] && asked.insert(names_[i].hash).second) wanted.weights.push_back(i);
  return wanted;
}

void WeightIntake::take(const message::Chunk& chunk) {
  if (chunk.weight >= names_.size()) throw ClusterError("a chunk is of no offered weight");
  const auto& [hash, type, shape] = names_[chunk.weight];
  if (!upload_) upload_.emplace(store_->begin(hash, shape.element_count() * size_of(type)));
  upload_->append(chunk.bytes.bytes());
  bytes_received_ += chunk.bytes.size();
  if (upload_->missing_bytes() > 0) return;
  upload_->finish();
  upload_.reset();
  delivery_.offered[chunk.weight] = store_->find(hash, type, shape).value_or(Tensor());
}

WeightIntake::Delivery WeightIntake::finish() {
  if (!delivery_.plan) throw ClusterError("the plan has not arrived");
  for (size_t i = 0; i < names_.size(); ++i) {
    const auto& [hash, type, shape] = names_[i];
    Tensor& tensor = delivery_.offered[i];
    if (!tensor) tensor = store_->find(hash, type, shape).value_or(Tensor());
    if (!tensor) throw ClusterError("weight {} has not arrived", hash);
  }
  names_.clear();
  return std::exchange(delivery_, {});
}

}  // namespace troupe::core
