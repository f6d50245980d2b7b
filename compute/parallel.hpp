#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/function_ref.hpp"

namespace troupe::core {

// The threads that actors and kernels share.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // 0: one for each core that this process may use
  ~ThreadPool();                     // waits for every task

  int size() const;
  // First in, first out, so that a busy loop cannot starve messages from outside.
  void enqueue(std::function<void()> task);
  // Runs `task` with this pool's threads at its disposal, and waits for it.
  void execute(FunctionRef<void()> task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Runs `task` with every parallel loop inside it kept on the calling thread.
void run_serially(FunctionRef<void()> task);

// How many threads a parallel loop started here could use.
int available_threads();

// Work that costs less, in arithmetic operations, is not worth waking a thread for.
inline constexpr double kLeastParallelCost = 40'000;

void split_over_threads(int64_t count, double cost_each, FunctionRef<void(int64_t, int64_t)> body);

// Calls body(begin, end) on parts of [0, count), in parallel where the work pays for that.
template <class Body>
void parallel_for(int64_t count, double cost_each, const Body& body) {
  if (count > 1 && count * cost_each >= kLeastParallelCost)
    split_over_threads(count, cost_each, body);
  else if (count > 0)
    body(int64_t{0}, count);
}

}  // namespace troupe::core
