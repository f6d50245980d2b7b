#include "formats/mindir/memory.hpp"

#include <set>

namespace troupe::core::mindir {
namespace {

constexpr std::string_view kPureUpdateHint =
    "\n  hint: write `x = x + y` for `x += y`, and let a function return what it changes";

}  // namespace

int32_t Memory::add_region() {
  regions_.emplace_back();
  return static_cast<int32_t>(regions_.size() - 1);
}

Storage* Memory::add(Operand value, std::span<Storage* const> overlapping) {
  if (!has_updates_) return nullptr;
  std::set<int32_t> shared;
  for (const Storage* other : overlapping) {
    work_.spend(std::ssize(other->regions));
    shared.insert(other->regions.begin(), other->regions.end());
  }
  std::vector<int32_t> regions = {add_region()};
  regions.insert(regions.end(), shared.begin(), shared.end());
  const auto id = static_cast<StorageId>(storages_.size());
  return &storages_.emplace_back(Storage{id, std::move(value), std::move(regions), write_count_});
}

Storage* Memory::add_parameter(Operand value, std::string name) {
  Storage* storage = add(std::move(value));
  if (storage != nullptr) regions_.back().parameter = std::move(name);
  return storage;
}

void Memory::let_overlap(Storage& a, Storage& b) {
  a.regions.push_back(add_region());
  b.regions.push_back(a.regions.back());
}

std::vector<std::vector<int32_t>> Memory::overlaps_among(std::span<Storage* const> storages) {
  std::unordered_map<int32_t, std::vector<int32_t>> occupants;
  std::vector<std::vector<int32_t>> overlaps;
  for (const Storage* storage : storages) {
    std::set<int32_t> earlier;
    for (size_t i = 0; storage != nullptr && i < storage->regions.size(); ++i) {
      std::vector<int32_t>& others = occupants[storage->regions[i]];
      work_.spend(std::ssize(others) + 1);
      earlier.insert(others.begin(), others.end());
      others.push_back(static_cast<int32_t>(overlaps.size()));
    }
    overlaps.emplace_back(earlier.begin(), earlier.end());
  }
  return overlaps;
}

// An assignment has no place in the order of effects, so only what needs its result is after it.
bool Memory::was_replaced(const Storage& storage) const {
  const Outline::Position node = storage.replaced_at;
  if (!storage.has_updated_part || node == Outline::kNowhere || node == here_) return false;
  return here_ == outline_.end() || outline_.follows(here_, {node}, work_);
}

const Operand& Memory::value_of(const Storage& storage) const {
  work_.spend(std::ssize(storage.regions));
  const auto is_newer = [&](int32_t region) {
    return regions_[region].written_at > storage.valid_since;
  };
  if (!storage.value || std::ranges::any_of(storage.regions, is_newer) || was_replaced(storage))
    throw ModelError(
        "it uses a tensor that an update in place may have changed, through a subscript, a view or "
        "a name that a branch chose{}",
        kPureUpdateHint);
  return storage.value;
}

const Operand& Memory::read(const Storage& storage) {
  const Operand& value = value_of(storage);
  if (here_ == outline_.end()) return value;
  if (was_written(storage)) expect_after({regions_[storage.regions[0]].writer});
  for (const int32_t region : storage.regions) {
    regions_[region].readers.push_back(here_);
    regions_[region].was_read = true;
  }
  return value;
}

void Memory::write(Storage& storage, Operand value) {
  storage.value = std::move(value);
  storage.valid_since = ++write_count_;
  // A scatter in place makes no new tensor.
  if (storage.replaced_at == here_) storage.replaced_at = Outline::kNowhere;
  for (const int32_t id : storage.regions) {
    Region& region = regions_[id];
    if (!region.parameter.empty())
      throw ModelError("it assigns to the parameter \"{}\", and Troupe keeps no state between runs",
                       region.parameter);
    expect_after(std::exchange(region.readers, {}));
    region.written_at = write_count_;
    region.writer = here_;
  }
}

void Memory::lose_update(Storage& storage) {
  // The exporter gives each other name a copy.
  if (storage.is_constant)
    throw ModelError("it updates a constant in place, and the file has lost which names see that");
  write(storage, nullptr);
}

// The exporter leaves some reads, such as `x[1:]`, out of the order of effects. Then `y = x[1:];
// x += 1` and `z = x; x += 1; y = z[1:]` are the same file.
void Memory::expect_after(std::vector<Outline::Position> nodes) {
  if (!outline_.follows(here_, std::move(nodes), work_))
    throw ModelError(
        "the file does not say whether a tensor is read before or after its update in place{}",
        kPureUpdateHint);
}

}  // namespace troupe::core::mindir
