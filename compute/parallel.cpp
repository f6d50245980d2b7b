#include "compute/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "base/control_group.hpp"

namespace troupe::core {
namespace {

thread_local bool stay_on_this_thread = false;
thread_local bool is_in_pool = false;

// Sets a flag for as long as it exists.
class FlagScope {
 public:
  explicit FlagScope(bool& flag) : flag_(flag), before_(std::exchange(flag, true)) {}
  ~FlagScope() { flag_ = before_; }

 private:
  bool& flag_;
  bool before_;
};

void execute_in(tbb::task_arena& arena, FunctionRef<void()> task) {
  arena.execute([&] {
    const FlagScope inside(is_in_pool);
    task();
  });
}

// TBB heeds the affinity mask, but no control group's quota.
int default_threads() {
  return ControlGroupLimits::of_this_process().useful_threads(tbb::info::default_concurrency());
}

// For loops outside any pool, such as eager calls, where TBB's own arena would pass the quota.
tbb::task_arena* arena_within_quota() {
  static tbb::task_arena* const arena = default_threads() < tbb::info::default_concurrency()
                                            ? new tbb::task_arena(default_threads())
                                            : nullptr;
  return is_in_pool ? nullptr : arena;
}

}  // namespace

struct ThreadPool::State {
  explicit State(int threads)
      // TBB counts the main thread, which takes no tasks here. The lowest limit in a process wins.
      : limit(tbb::global_control::max_allowed_parallelism,
              std::max(threads, tbb::info::default_concurrency()) + 1),
        arena(threads, 0) {}

  tbb::global_control limit;
  tbb::task_arena arena;
  std::atomic<int64_t> unfinished{0};
};

ThreadPool::ThreadPool(int threads)
    : state_(std::make_unique<State>(threads > 0 ? threads : default_threads())) {}

ThreadPool::~ThreadPool() {
  while (state_->unfinished != 0) std::this_thread::yield();
}

int ThreadPool::size() const {
  return state_->arena.max_concurrency();
}

void ThreadPool::enqueue(std::function<void()> task) {
  ++state_->unfinished;
  // Held by pointer, so that what it owns is gone before the pool counts it as finished.
  state_->arena.enqueue([state = state_.get(), held = new std::function(std::move(task))] {
    const FlagScope inside(is_in_pool);
    (*held)();
    delete held;
    --state->unfinished;
  });
}

void ThreadPool::execute(FunctionRef<void()> task) {
  execute_in(state_->arena, task);
}

void run_serially(FunctionRef<void()> task) {
  const FlagScope serial(stay_on_this_thread);
  task();
}

int available_threads() {
  if (stay_on_this_thread) return 1;
  const tbb::task_arena* arena = arena_within_quota();
  return arena != nullptr ? arena->max_concurrency() : tbb::this_task_arena::max_concurrency();
}

void split_over_threads(int64_t count, double cost_each, FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kPartsPerThread = 4;
  const int threads = available_threads();
  if (threads == 1) return body(0, count);
  if (tbb::task_arena* arena = arena_within_quota())
    return execute_in(*arena, [&] { split_over_threads(count, cost_each, body); });
  const double worthwhile = 2 * count * cost_each / kLeastParallelCost;
  const auto parts = static_cast<int64_t>(
      std::clamp<double>(worthwhile, 1, std::min(count, threads * kPartsPerThread)));
  // Without isolation, a waiting thread could take up an actor in the middle of this kernel.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(
        int64_t{0}, parts,
        [&](int64_t part) {
          const FlagScope inside(is_in_pool);
          body(count * part / parts, count * (part + 1) / parts);
        },
        tbb::simple_partitioner());
  });
}

}  // namespace troupe::core
