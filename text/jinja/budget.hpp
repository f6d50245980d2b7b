#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace troupe::core::jinja {

// Bounds the time and memory of the templates that this thread renders while it lives. It belongs
// to the thread so that every allocator can reach it. Going over it is a LimitError.
class Budget {
 public:
  static constexpr int64_t kSteps = 250'000'000;
  static constexpr int64_t kBytes = 512 << 20;

  explicit Budget(int64_t steps = kSteps, int64_t bytes = kBytes);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  // These do nothing on a thread that has no budget.
  static void spend(size_t steps = 1);
  static void spend_on_bytes(size_t bytes);
  static void take_memory(size_t bytes);
  static void return_memory(size_t bytes);

 private:
  int64_t most_steps_;
  int64_t most_bytes_;
  int64_t steps_ = 0;
  int64_t bytes_ = 0;
  Budget* outer_;
};

// The allocator of everything whose size a template decides.
template <class T>
struct Budgeted {
  using value_type = T;

  Budgeted() = default;
  template <class Other>
  Budgeted(const Budgeted<Other>&) {}

  T* allocate(size_t count) {
    Budget::take_memory(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) {
    Budget::return_memory(count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const Budgeted&) const = default;
};

template <class T>
using BudgetedVector = std::vector<T, Budgeted<T>>;

template <class T>
std::shared_ptr<T> share(T value) {
  return std::allocate_shared<T>(Budgeted<T>(), std::move(value));
}

// Counts one level of a recursion while it lives, so that no template overflows the stack.
class Nesting {
 public:
  Nesting(int& depth, int most);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace troupe::core::jinja
