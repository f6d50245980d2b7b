#include "cluster/measure.hpp"

#include <algorithm>
#include <chrono>
#include <new>
#include <vector>

#include <hwy/aligned_allocator.h>

#include "compute/kernels/gemm.hpp"
#include "compute/kernels/uncached_fill.hpp"

namespace troupe::core {
namespace {

// A round is far shorter than the scheduler's time slice, so however busy the machine is, some
// rounds run undisturbed. The best one counts.
constexpr auto kArithmeticTime = std::chrono::milliseconds(25);
constexpr int kLeastRounds = 6;

constexpr int64_t kProbeRows = 96;
constexpr int64_t kProbeDepth = 384;
constexpr int64_t kProbeColumnsPerThread = 256;
constexpr int64_t kStreamedColumnsPerThread = 1024;
constexpr int64_t kStreamedColumns = 16 * 1024;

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

}  // namespace

WorkerProfile measure_worker(ThreadPool& pool) {
  const int threads = pool.size();
  const int64_t columns = std::min(kProbeColumnsPerThread * threads, kStreamedColumns);
  // Not a Tensor, which would stay in the pool of buffers.
  const size_t floats = packed_size(kProbeDepth, kStreamedColumns);
  const auto weights = hwy::AllocateAligned<float>(floats);
  if (!weights) throw std::bad_alloc();
  const std::vector<float> left(kProbeRows * kProbeDepth, 1);
  std::vector<float> out(kProbeRows * columns);
  Product product{.rows = 1,
                  .depth = kProbeDepth,
                  .columns = std::min(kStreamedColumnsPerThread * threads, kStreamedColumns / 4),
                  .left = {left.data(), kProbeDepth},
                  .packed_right = weights.get(),
                  .out = out.data(),
                  .out_stride = columns};

  WorkerProfile profile{.threads = threads};
  pool.execute([&] {
    fill_uncached({weights.get(), floats}, 1);
    profile.memory_bytes_per_second = streaming_rate(product);
    product.rows = kProbeRows;
    product.columns = columns;
    profile.operations_per_second = arithmetic_rate(product);
  });
  return profile;
}

}  // namespace troupe::core
