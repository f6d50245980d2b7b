#include "cluster/weight_intake.hpp"

#include "cluster/weight_fingerprints.hpp"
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

}  // namespace

std::vector<WeightIntake::Need> WeightIntake::find_derived() {
  for (const message::WeightName& name : offer_.weights)
    delivery_.offered.push_back(stand_in(name.hash, name.type, name.shape));
  const Plan plan = decode_plan(delivery_.plan.bytes(), delivery_.offered);
  const std::vector<const Weight*> constants = constants_in(plan);
  delivery_.derived = store_.find_derived(constants);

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
  needs.reserve(offer_.weights.size());
  for (const Tensor& tensor : delivery_.offered) needs.push_back(by_buffer[tensor.buffer().get()]);
  return needs;
}

std::vector<WeightIntake::Parcel> WeightIntake::parcels_for(std::span<const Need> needs) {
  std::vector<Parcel> parcels;
  std::set<ContentHash> seen;
  for (uint32_t i = 0; i < needs.size(); ++i) {
    if (needs[i] == Need::kNone) continue;
    delivery_.offered[i] = {};
    const message::WeightName& name = offer_.weights[i];
    if (!seen.insert(name.hash).second) continue;
    const EntryKey key{EntryKey::Kind::kContent, name.hash};
    const bool may_join = needs[i] == Need::kInABundle && !parcels.empty() &&
                          needs[parcels.back().weights[0]] == Need::kInABundle;
    if (!may_join || !parcels.back().bundle.add(key, name.byte_size()))
      parcels.push_back({{key, name.byte_size()}});
    parcels.back().weights.push_back(i);
  }
  return parcels;
}

void WeightIntake::consider(message::Offer offer) {
  offer_ = std::move(offer);
  delivery_ = {std::exchange(offer_.plan, {})};
  std::vector<Parcel> parcels = parcels_for(find_derived());
  size_t bytes = 0;
  for (const Parcel& parcel : parcels) bytes += parcel.bundle.bytes();
  std::vector<WeightStore::Entries> found(parcels.size());
  read_in_parallel(parcels.size(), bytes,
                   [&](size_t i) { found[i] = store_.find(parcels[i].bundle); });
  for (const WeightStore::Entries& entries : found) keep(entries);

  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < parcels.size(); ++i) {
    if (!found[i].empty()) continue;
    for (const Bundle::Part& part : parcels[i].bundle.parts()) {
      awaited_.insert(part.key.hash);
      progress_.total_bytes += part.bytes;
    }
    parcels_.push_back(std::move(parcels[i]));
  }
}

std::vector<WeightIntake::Parcel> WeightIntake::lacking() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Parcel> parcels;
  std::ranges::copy_if(parcels_, std::back_inserter(parcels), [&](const Parcel& parcel) {
    return awaited_.contains(parcel.bundle.parts()[0].key.hash);
  });
  return parcels;
}

// A parcel that was begun again counts once it has got further than before.
void WeightIntake::note_progress(const Parcel& parcel, const WeightStore::Upload& upload) {
  int64_t arrived = 0;
  for (size_t part = 0; part < parcel.weights.size(); ++part) arrived += upload.arrived_bytes(part);
  const auto percent = [&] {
    return progress_.done_bytes * 100 / std::max<int64_t>(progress_.total_bytes, 1);
  };
  const std::scoped_lock lock(mutex_);
  if (is_abandoned_) throw ClusterError("the deployment was given up");
  int64_t& furthest = furthest_[parcel.weights[0]];
  if (arrived <= furthest) return;
  const int64_t before = percent();
  progress_.done_bytes += arrived - std::exchange(furthest, arrived);
  if (percent() != before) on_progress_(progress_);
}

void WeightIntake::keep(const WeightStore::Entries& entries) {
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<CacheEntry>& entry : entries) {
    arrived_[entry->key().hash] = entry;
    awaited_.erase(entry->key().hash);
  }
  changed_.notify_all();
}

WeightIntake::Delivery WeightIntake::finish() {
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < offer_.weights.size(); ++i) {
    if (delivery_.offered[i]) continue;
    const message::WeightName& name = offer_.weights[i];
    const auto found = arrived_.find(name.hash);
    if (found == arrived_.end() || found->second->bytes().size() != name.byte_size())
      throw ClusterError("weight {} has not arrived", name.hash);
    delivery_.offered[i] = {name.type, name.shape, found->second->bytes().data(), found->second};
  }
  return std::exchange(delivery_, {});
}

void WeightIntake::abandon() {
  const std::scoped_lock lock(mutex_);
  is_abandoned_ = true;
  changed_.notify_all();
}

message::Chunk WeightIntake::hand_on(const message::Fetch& fetch) {
  return read_pieces(fetch, [&](const ContentHash& name) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_abandoned_ || !awaited_.contains(name); });
    const auto found = arrived_.find(name);
    if (found == arrived_.end()) throw ClusterError("it does not have weight {}", name);
    const std::span<const std::byte> bytes = found->second->bytes();
    return WeightPart{{kUint8, {std::ssize(bytes)}, bytes.data(), found->second}};
  });
}

}  // namespace troupe::core
