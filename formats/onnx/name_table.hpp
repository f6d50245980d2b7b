#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe::core::onnx {

// Maps a graph's names to values. It is two flat arrays, because on a large graph the nodes of a
// std::unordered_map miss the cache at every step, and loading grows faster than the graph.
template <class T>
class NameTable {
 public:
  // False, with nothing changed, if the name is there already. The name's bytes are not copied.
  bool insert(std::string_view name, T value) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const uint32_t hash = hash_of(name);
    Slot& slot = slots_[position_of(name, hash)];
    if (slot.entry != kEmpty) return false;
    slot = {hash, static_cast<uint32_t>(entries_.size())};
    entries_.emplace_back(name, std::move(value));
    return true;
  }

  const T* find(std::string_view name) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[position_of(name, hash_of(name))];
    return slot.entry == kEmpty ? nullptr : &entries_[slot.entry].second;
  }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;
  static constexpr size_t kFewestSlots = 16;

  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = kEmpty;
  };

  static uint32_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

  // Of the slot that has the name, or else of the empty one where it belongs.
  size_t position_of(std::string_view name, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t position = hash & mask;; position = (position + 1) & mask) {
      const Slot& slot = slots_[position];
      if (slot.entry == kEmpty || (slot.hash == hash && entries_[slot.entry].first == name))
        return position;
    }
  }

  void grow() {
    const size_t size = std::max(kFewestSlots, 2 * slots_.size());
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size)))
      if (slot.entry != kEmpty) slots_[position_of(entries_[slot.entry].first, slot.hash)] = slot;
  }

  std::vector<Slot> slots_;  // a power of two of them, at most half in use
  std::vector<std::pair<std::string_view, T>> entries_;
};

}  // namespace troupe::core::onnx
