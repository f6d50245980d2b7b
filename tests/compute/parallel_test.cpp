#include "compute/parallel.hpp"

#include <atomic>
#include <latch>
#include <thread>

#include <gmock/gmock.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

// It ends only if so many threads take part.
void meet_in_a_loop(int threads) {
  std::latch arrived(threads);
  parallel_for(threads, kLeastParallelCost,
               [&](int64_t begin, int64_t end) { arrived.arrive_and_wait(end - begin); });
}

TEST(ParallelFor, RunsEachIndexOnceInNestedAndConcurrentLoops) {
  constexpr int kCallers = 3;
  constexpr int kRounds = 50;
  constexpr int kSide = 7;
  constexpr int kDepth = 3;
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    std::vector<int> visits(kCallers * kSide * kSide * kSide);
    const std::function<void(int64_t, int)> visit = [&](int64_t place, int depth) {
      if (depth == kDepth) return void(++visits[place]);
      parallel_for(kSide, kLeastParallelCost, [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) visit(place * kSide + index, depth + 1);
      });
    };
    std::latch done(kCallers);
    for (int caller = 0; caller < kCallers; ++caller)
      pool.enqueue([&, caller] {
        for (int round = 0; round < kRounds; ++round) visit(caller, 0);
        done.count_down();
      });
    done.wait();
    EXPECT_THAT(visits, testing::Each(kRounds)) << threads << " threads";
  }
}

TEST(ParallelFor, ThrowsWhatAHelperThrewAndGoesOnWorking) {
  ThreadPool(2).execute([] {
    const std::thread::id owner = std::this_thread::get_id();
    std::latch both(2);
    const auto fail_in_helper = [&](int64_t, int64_t) {
      both.arrive_and_wait();
      if (std::this_thread::get_id() != owner) throw InputError("a part failed");
    };
    EXPECT_THROW(parallel_for(2, kLeastParallelCost, fail_in_helper), Error);
    EXPECT_NO_THROW(meet_in_a_loop(2));
  });
}

TEST(ThreadPool, HasNoMoreThreadsInALoopThanItsSize) {
  constexpr int kThreads = 3;
  std::atomic<int> inside = 0;
  ThreadPool(kThreads).execute([&] {
    meet_in_a_loop(kThreads);
    parallel_for(1000, kLeastParallelCost, [&](int64_t, int64_t) {
      EXPECT_LE(++inside, kThreads);
      std::this_thread::yield();
      --inside;
    });
  });
}

TEST(ThreadPool, AHelperMakesWayForATask) {
  std::atomic<bool> has_run = false;
  std::latch done(1);
  ThreadPool pool(2);
  pool.enqueue([&] {
    meet_in_a_loop(2);
    pool.enqueue([&] { has_run = true; });
    while (!has_run) parallel_for(8, kLeastParallelCost, [](int64_t, int64_t) {});
    done.count_down();
  });
  done.wait();
}

TEST(ThreadPool, AThreadWhoseTaskEndsJoinsALoopThatHasBegun) {
  std::latch loop_has_begun(1);
  std::latch both(2);
  ThreadPool pool(2);
  pool.enqueue([&] { loop_has_begun.wait(); });
  pool.execute([&] {
    parallel_for(2, kLeastParallelCost, [&](int64_t begin, int64_t) {
      if (begin == 0) loop_has_begun.count_down();
      both.arrive_and_wait();
    });
  });
}

}  // namespace
}  // namespace troupe::core
