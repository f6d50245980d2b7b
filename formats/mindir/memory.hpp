#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "formats/mindir/outline.hpp"
#include "graph/function_builder.hpp"

// MindSpore updates tensors in place, and our programs are pure. So a tensor is a storage that
// holds its latest value, and all of its names read from there.
namespace troupe::core::mindir {

using StorageId = int32_t;

struct Storage {
  StorageId id;
  Operand value;
  // Storages that have a region in common may overlap, as a view does its base. The first is its
  // own. An update of one spoils the others, which may then not be read.
  std::vector<int32_t> regions;
  int64_t valid_since = 0;
  Outline::Position last_use = Outline::kNowhere;
  bool is_constant = false;
  // `x[0] += 1` selects a part, updates that copy, and puts it into a new tensor for `x`.
  Storage* selected_from = nullptr;
  bool has_updated_part = false;
  Outline::Position replaced_at = Outline::kNowhere;  // by what may be that new tensor
};

// The storages of one function. It throws wherever a value could be stale.
class Memory {
 public:
  // In a model that updates nothing, every storage is null.
  Memory(const Outline& outline, bool has_updates, onnx::Allowance& work)
      : outline_(outline), has_updates_(has_updates), work_(work) {}

  bool has_updates() const { return has_updates_; }
  // What follows is done by this node.
  void move_to(Outline::Position node) { here_ = node; }
  Storage& operator[](StorageId id) { return storages_[id]; }

  Storage* add(Operand value, std::span<Storage* const> overlapping = {});
  Storage* add_parameter(Operand value, std::string name);
  void let_overlap(Storage& a, Storage& b);
  // For each of these, the positions of the earlier ones that it may overlap.
  std::vector<std::vector<int32_t>> overlaps_among(std::span<Storage* const> storages);

  // For passing it on. Only reading and writing need a place in the order of effects.
  const Operand& value_of(const Storage& storage) const;
  const Operand& read(const Storage& storage);
  // The value is null if nothing will read it.
  void write(Storage& storage, Operand value);
  // For an update that the exporter has left with no result, so that only other names could see it.
  void lose_update(Storage& storage);
  void replace(Storage& storage) const { storage.replaced_at = here_; }

  bool was_read(const Storage& storage) const { return regions_[storage.regions[0]].was_read; }
  bool was_written(const Storage& storage) const {
    return regions_[storage.regions[0]].written_at > 0;
  }

 private:
  struct Region {
    std::string parameter;  // the name of the model's weight that lies here
    int64_t written_at = 0;
    Outline::Position writer = Outline::kNowhere;
    std::vector<Outline::Position> readers;  // since then
    bool was_read = false;
  };

  int32_t add_region();
  bool was_replaced(const Storage& storage) const;
  void expect_after(std::vector<Outline::Position> nodes);

  const Outline& outline_;
  bool has_updates_;
  onnx::Allowance& work_;
  std::deque<Storage> storages_;
  std::vector<Region> regions_;
  int64_t write_count_ = 0;
  Outline::Position here_ = Outline::kNowhere;
};

}  // namespace troupe::core::mindir
