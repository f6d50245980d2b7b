#include "text/jinja/budget.hpp"

#include <utility>

#include "base/error.hpp"

namespace troupe::core::jinja {
namespace {

// Copying or scanning so many takes about as long as evaluating one expression.
constexpr size_t kBytesPerStep = 32;

thread_local Budget* current_budget = nullptr;

}  // namespace

Budget::Budget(int64_t steps, int64_t bytes)
    : most_steps_(steps), most_bytes_(bytes), outer_(std::exchange(current_budget, this)) {}

Budget::~Budget() {
  current_budget = outer_;
}

void Budget::spend(size_t steps) {
  Budget* budget = current_budget;
  if (budget == nullptr) return;
  if (std::cmp_greater(steps, budget->most_steps_ - budget->steps_))
    throw LimitError("it takes more than {} steps", budget->most_steps_);
  budget->steps_ += steps;
}

void Budget::spend_on_bytes(size_t bytes) {
  spend(1 + bytes / kBytesPerStep);
}

void Budget::take_memory(size_t bytes) {
  Budget* budget = current_budget;
  if (budget == nullptr) return;
  if (std::cmp_greater(bytes, budget->most_bytes_ - budget->bytes_))
    throw LimitError("it needs more than {} MiB of memory", budget->most_bytes_ >> 20);
  spend_on_bytes(bytes);
  budget->bytes_ += bytes;
}

void Budget::return_memory(size_t bytes) {
  if (current_budget != nullptr) current_budget->bytes_ -= bytes;
}

Nesting::Nesting(int& depth, int most) : depth_(depth) {
  if (depth == most) throw LimitError("it nests more than {} deep", most);
  ++depth;
}

}  // namespace troupe::core::jinja
