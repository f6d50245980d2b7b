#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace troupe::core::tokenization {

// A hash table in one array, for the innermost loops. A key is two numbers, neither negative.
template <class Value>
class PairMap {
 public:
  const Value* find(int32_t first, int32_t second) const {
    const Slot& slot = slots_[index_of(key_of(first, second))];
    return slot.key == kFree ? nullptr : &slot.value;
  }

  // A new one has Value's default. The reference lasts until the next call.
  Value& at(int32_t first, int32_t second) {
    reserve(count_ + 1);
    const uint64_t key = key_of(first, second);
    Slot& slot = slots_[index_of(key)];
    if (std::exchange(slot.key, key) == kFree) ++count_;
    return slot.value;
  }

  void reserve(size_t count) {
    const size_t needed = count + count / 2 + 1;
    if (needed <= slots_.size()) return;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::bit_ceil(needed))))
      if (slot.key != kFree) slots_[index_of(slot.key)] = slot;
  }

 private:
  static constexpr uint64_t kFree = UINT64_MAX;

  struct Slot {
    uint64_t key = kFree;
    Value value{};
  };

  static uint64_t key_of(uint64_t first, uint64_t second) { return first << 32 | second; }

  // Fibonacci hashing, whose best bits are the highest.
  size_t index_of(uint64_t key) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const size_t mask = slots_.size() - 1;
    size_t index = (key * kGoldenRatio) >> std::countl_zero(mask);
    while (slots_[index].key != key && slots_[index].key != kFree) index = (index + 1) & mask;
    return index;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(2);
  size_t count_ = 0;
};

}  // namespace troupe::core::tokenization
