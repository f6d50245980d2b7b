#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace troupe::core::masking {

// Bounds the time and memory that making one grammar takes. A step is about a look-up in a table.
class Budget {
 public:
  static constexpr int64_t kSteps = 20'000'000;
  // What it costs to allocate something small.
  static constexpr int64_t kAllocation = 16;

  void spend(int64_t steps) {
    spent_ += steps;
    if (spent_ > kSteps) throw InputError("the grammar takes over {} steps to make", kSteps);
  }

 private:
  int64_t spent_ = 0;
};

}  // namespace troupe::core::masking
