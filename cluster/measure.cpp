#include "cluster/measure.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <new>
#include <vector>

#include <hwy/aligned_allocator.h>
#include <sched.h>

#include "base/control_group.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/uncached_fill.hpp"

namespace troupe::core {
namespace {

// A round is far shorter than the kernel's time slice, so however busy the machine is, some
// rounds run undisturbed. The best one counts.
constexpr auto kArithmeticTime = std::chrono::milliseconds(15);
constexpr int kLeastRounds = 6;

constexpr int64_t kProbeRows = 96;
constexpr int64_t kProbeDepth = 384;
constexpr int64_t kProbeColumnsPerThread = 256;
constexpr int64_t kStreamedColumnsPerThread = 1024;
constexpr int64_t kStreamedColumns = 8 * 1024;

// What several idle cores reach at least, as a share of the sum of their rates.
constexpr double kLeastScaling = 0.85;

double seconds_to_multiply(const Product& product) {
  const auto start = std::chrono::steady_clock::now();
  multiply(product);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double arithmetic_rate(const Product& product) {
  const auto end = std::chrono::steady_clock::now() + kArithmeticTime;
  double best = 0;
  for (int round = 0; round < kLeastRounds || std::chrono::steady_clock::now() < end; ++round)
    best = std::max(best, product.cost() / seconds_to_multiply(product));
  return best;
}

// Each round reads weights that no round has read before.
double streaming_rate(Product product) {
  const int64_t floats = packed_size(product.depth, product.columns);
  double best = 0;
  for (int64_t round = 0; round < kStreamedColumns / product.columns; ++round) {
    best = std::max(best, floats * sizeof(float) / seconds_to_multiply(product));
    product.packed_right += floats;
  }
  return best;
}

// `weights` has kStreamedColumns columns, and is in no cache.
WorkerProfile measure_threads(int threads, const float* weights) {
  const int64_t columns = std::min(kProbeColumnsPerThread * threads, kStreamedColumns);
  const std::vector<float> left(kProbeRows * kProbeDepth, 1);
  std::vector<float> out(kProbeRows * columns);
  Product product{.rows = 1,
                  .depth = kProbeDepth,
                  .columns = std::min(kStreamedColumnsPerThread * threads, kStreamedColumns / 2),
                  .left = {left.data(), kProbeDepth},
                  .packed_right = weights,
                  .out = out.data(),
                  .out_stride = columns};
  WorkerProfile profile{.memory_bytes_per_second = streaming_rate(product), .threads = threads};
  product.rows = kProbeRows;
  product.columns = columns;
  profile.operations_per_second = arithmetic_rate(product);
  return profile;
}

// That so many threads certainly have to themselves: two hardware threads may share one.
double cores_for(int threads) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return 1;
  const bool are_shared = std::ifstream("/sys/devices/system/cpu/smt/active").get() == '1';
  return std::clamp(CPU_COUNT(&allowed) / (are_shared ? 2 : 1), 1, threads);
}

// A round is too short to be throttled, so it shows what the cores could do without their quota.
WorkerProfile within_quota(WorkerProfile all, const WorkerProfile& one) {
  const double cores = ControlGroupLimits::of_this_process().cores;
  if (cores >= all.threads) return all;
  for (const auto rate :
       {&WorkerProfile::operations_per_second, &WorkerProfile::memory_bytes_per_second})
    all.*rate = std::min(all.*rate, one.*rate * cores);
  return all;
}

}  // namespace

WorkerProfile measure_worker(ThreadPool& pool) {
  // Not a Tensor, which would stay in the pool of buffers.
  const size_t floats = packed_size(kProbeDepth, kStreamedColumns);
  const auto weights = hwy::AllocateAligned<float>(floats);
  if (!weights) throw std::bad_alloc();

  WorkerProfile one;
  fill_uncached({weights.get(), floats}, 1);
  run_serially([&] { one = measure_threads(1, weights.get()); });
  if (pool.size() == 1) return within_quota(one, one);

  WorkerProfile all;
  fill_uncached({weights.get(), floats}, 1);
  pool.execute([&] { all = measure_threads(pool.size(), weights.get()); });
  // A neighbour can hold a core for the whole measurement, but hardly ever all of them.
  const double scaling = std::max(cores_for(pool.size()) * kLeastScaling, 1.0);
  all.operations_per_second =
      std::max(all.operations_per_second, one.operations_per_second * scaling);
  all.memory_bytes_per_second =
      std::max(all.memory_bytes_per_second, one.memory_bytes_per_second * std::sqrt(scaling));
  return within_quota(all, one);
}

}  // namespace troupe::core
