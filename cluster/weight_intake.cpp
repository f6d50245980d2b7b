#include "cluster/weight_intake.hpp"

#include <set>

#include "cluster/weight_pages.hpp"
#include "codec/plan_codec.hpp"
#include "graph/worker_needs.hpp"

namespace troupe::core {
namespace {

// In the order in which they will be resolved, which decides their bundles. A plan has neither the
// elements nor the recipes of other workers' weights.
std::vector<const Weight*> constants_in(const Plan& plan) {
  const Wiring wiring = wire(plan);
  std::vector<const Weight*> constants;
  for (WorkerId worker = 0; worker < plan.worker_count; ++worker)
    for (const auto& weight : weights_of(plan, wiring, worker)) constants.push_back(weight.get());
  return constants;
}

size_t bytes_of(const message::WeightName& name) {
  return name.shape.element_count() * size_of(name.type);
}

}  // namespace

std::vector<WeightIntake::Need> WeightIntake::find_derived() {
  for (const auto& [hash, type, shape] : names_)
    delivery_.offered.push_back(WeightStore::stand_in(hash, type, shape));
  const Plan plan = decode_plan(delivery_.plan.bytes(), delivery_.offered);
  const std::vector<const Weight*> constants = constants_in(plan);
  delivery_.derived = store_->find_derived(constants);

  std::vector<const Weight*> lacking;
  for (size_t i = 0; i < constants.size(); ++i)
    if (!delivery_.derived[i]) lacking.push_back(constants[i]);
  std::map<const Buffer*, Need> by_buffer;
  const auto note = [&](std::span<const Weight* const> weights, Need need) {
    for (const Weight* weight : with_sources(weights))
      if (weight->stored) by_buffer[weight->stored.buffer().get()] = need;
  };
  note(lacking, Need::kAlone);
  for (const std::span<const Weight* const> run : long_runs_in(lacking))
    note(run, Need::kInABundle);

  std::vector<Need> needs;
  needs.reserve(names_.size());
  for (const Tensor& tensor : delivery_.offered) needs.push_back(by_buffer[tensor.buffer().get()]);
  return needs;
}

message::Wanted WeightIntake::consider(message::Offer offer) {
  struct Parcel {
    Bundle bundle;
    std::vector<uint32_t> weights;
    WeightStore::Entries found;
  };
  names_ = std::move(offer.weights);
  delivery_ = {std::move(offer.plan)};
  const std::vector<Need> needs = find_derived();

  std::vector<Parcel> parcels;
  std::set<ContentHash> seen;
  size_t bytes = 0;
  for (uint32_t i = 0; i < names_.size(); ++i) {
    if (needs[i] == Need::kNone) continue;
    delivery_.offered[i] = {};
    if (!seen.insert(names_[i].hash).second) continue;
    const EntryKey key{EntryKey::Kind::kContent, names_[i].hash};
    const bool may_join = needs[i] == Need::kInABundle && !parcels.empty() &&
                          needs[parcels.back().weights[0]] == Need::kInABundle;
    if (!may_join || !parcels.back().bundle.add(key, bytes_of(names_[i])))
      parcels.push_back({{key, bytes_of(names_[i])}});
    parcels.back().weights.push_back(i);
    bytes += bytes_of(names_[i]);
  }
  read_in_parallel(parcels.size(), bytes,
                   [&](size_t i) { parcels[i].found = store_->find(parcels[i].bundle); });

  message::Wanted wanted;
  for (Parcel& parcel : parcels) {
    keep(parcel.found);
    if (!parcel.found.empty()) continue;
    std::ranges::copy(parcel.weights, std::back_inserter(wanted.weights));
    awaited_.emplace(parcel.weights[0], std::move(parcel.bundle));
  }
  return wanted;
}

void WeightIntake::keep(const WeightStore::Entries& entries) {
  for (const std::shared_ptr<CacheEntry>& entry : entries) arrived_[entry->key().hash] = entry;
}

void WeightIntake::take(const message::Chunk& chunk) {
  if (!upload_) {
    auto awaited = awaited_.extract(chunk.weight);
    if (!awaited) throw ClusterError("a chunk is of no weight that is awaited");
    upload_.emplace(store_->begin(std::move(awaited.mapped())));
  }
  upload_->append(chunk.bytes.bytes());
  bytes_received_ += chunk.bytes.size();
  if (upload_->missing_bytes() > 0) return;
  keep(upload_->finish());
  upload_.reset();
}

WeightIntake::Delivery WeightIntake::finish() {
  if (!delivery_.plan) throw ClusterError("the plan has not arrived");
  for (size_t i = 0; i < names_.size(); ++i) {
    if (delivery_.offered[i]) continue;
    const auto& [hash, type, shape] = names_[i];
    const std::shared_ptr<CacheEntry>& entry = arrived_[hash];
    if (!entry || entry->bytes().size() != bytes_of(names_[i]))
      throw ClusterError("weight {} has not arrived", hash);
    delivery_.offered[i] = {type, shape, entry->bytes().data(), entry};
  }
  names_.clear();
  arrived_.clear();
  return std::exchange(delivery_, {});
}

}  // namespace troupe::core
