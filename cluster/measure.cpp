#include "cluster/measure.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <new>
#include <vector>

#include <sys/mman.h>

#include "base/control_group.hpp"
#include "base/environment.hpp"
#include "base/stopwatch.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/uncached_fill.hpp"
#include "compute/topology.hpp"
#include "graph/block_format.hpp"

namespace troupe::core {
namespace {

// A round is far shorter than the kernel's time slice, so however busy the machine is, some
// rounds run undisturbed. The best one counts.
constexpr auto kArithmeticTime = std::chrono::milliseconds(15);
constexpr int kLeastRounds = 6;

constexpr int64_t kProbeRows = 96;
constexpr int64_t kProbeDepth = 384;
constexpr int64_t kProbeColumns = 8 * 1024;
constexpr int64_t kColumnsPerThread = 256;
constexpr int64_t kByteDepth = 2048;
constexpr int64_t kByteColumnsPerThread = 512;

// Long enough to fill the weights and to read them.
constexpr auto kBeat = std::chrono::milliseconds(2);
constexpr size_t kStreamingRounds = 12;

// What several idle cores reach at least, as a share of the sum of their rates.
constexpr double kLeastScaling = 0.85;

double seconds_to_multiply(const Product& product) {
  return seconds_of([&] { multiply(product); });
}

double arithmetic_rate(const Product& product) {
  const auto end = std::chrono::steady_clock::now() + kArithmeticTime;
  double best = 0;
  for (int round = 0; round < kLeastRounds || std::chrono::steady_clock::now() < end; ++round)
    best = std::max(best, product.cost() / seconds_to_multiply(product));
  return best;
}

// They are mapped, since both the pool of buffers and malloc would keep them afterwards.
class ProbeWeights {
 public:
  ProbeWeights() {
    void* start = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    floats_ = static_cast<float*>(start);
    leave_caches();
  }
  ProbeWeights(const ProbeWeights&) = delete;
  ~ProbeWeights() { munmap(floats_, kBytes); }

  void leave_caches() const { fill_uncached({floats_, kCount}, 1); }

  // Of floats, with at most kProbeColumns columns.
  Product product(int64_t rows, int64_t columns) {
    return with_operands(
        {.rows = rows, .depth = kProbeDepth, .columns = columns, .packed_right = floats_});
  }

  // Any bits will do for codes, and these make finite scales.
  Product product_of_bytes(int64_t rows, int64_t columns) {
    const PackedPanels blocks = {reinterpret_cast<const std::byte*>(floats_),
                                 PanelLayout::of_blocks(*BlockFormat::named("Q4_0"), kByteDepth)};
    return with_operands(
        {.rows = rows, .depth = kByteDepth, .columns = columns, .narrow_right = blocks});
  }

 private:
  static constexpr size_t kCount = packed_size(kProbeDepth, kProbeColumns);
  static constexpr size_t kBytes = kCount * sizeof(float);

  // They last until the next product is made.
  Product with_operands(Product product) {
    left_.assign(product.rows * product.depth, 1);
    out_.resize(product.rows * product.columns);
    product.left = {left_.data(), product.depth};
    product.out = out_.data();
    product.out_stride = product.columns;
    return product;
  }

  float* floats_ = nullptr;
  std::vector<float> left_;
  std::vector<float> out_;
};

// A machine's processes share this clock. The idle loops keep the pool's threads awake.
void wait_for_beat() {
  constexpr int64_t kParts = 1024;
  constexpr double kWorthAThread = 1e9;
  const auto beat = [] { return std::chrono::steady_clock::now().time_since_epoch() / kBeat; };
  for (const auto now = beat(); beat() == now;)
    parallel_for(kParts, kWorthAThread, [](int64_t, int64_t) {});
}

// The bytes a second of each round, the best first.
std::array<double, kStreamingRounds> streaming_rates(ProbeWeights& weights) {
  const Product product = weights.product(1, kProbeColumns);
  std::array<double, kStreamingRounds> rates{};
  for (double& rate : rates) {
    weights.leave_caches();
    wait_for_beat();
    rate = packed_size(kProbeDepth, kProbeColumns) * sizeof(float) / seconds_to_multiply(product);
  }
  std::ranges::sort(rates, std::greater());
  return rates;
}

WorkerProfile measure_threads(int threads, ProbeWeights& weights) {
  const auto columns = [&](int64_t each) { return std::min(each * threads, kProbeColumns); };
  return {.operations_per_second =
              arithmetic_rate(weights.product(kProbeRows, columns(kColumnsPerThread))),
          .memory_bytes_per_second = streaming_rates(weights).front(),
          .threads = threads,
          .byte_operations_per_second = arithmetic_rate(
              weights.product_of_bytes(kProbeRows, columns(kByteColumnsPerThread)))};
}

// A round is too short to be throttled, so it shows what the cores could do without their quota.
WorkerProfile within_quota(WorkerProfile all, const WorkerProfile& one) {
  const double cores = ControlGroupLimits::of_this_process().cores;
  if (cores >= all.threads) return all;
  for (const auto rate :
       {&WorkerProfile::operations_per_second, &WorkerProfile::memory_bytes_per_second,
        &WorkerProfile::byte_operations_per_second})
    all.*rate = std::min(all.*rate, one.*rate * cores);
  return all;
}

}  // namespace

WorkerProfile measure_worker(ThreadPool& pool) {
  ProbeWeights weights;
  WorkerProfile one;
  run_serially([&] { one = measure_threads(1, weights); });
  if (pool.size() == 1) return within_quota(one, one);

  WorkerProfile all;
  pool.execute([&] { all = measure_threads(pool.size(), weights); });
  // A neighbour can hold a core for the whole measurement, but hardly ever all of them.
  const double scaling = std::max(std::min(pool.size(), usable_cores()) * kLeastScaling, 1.0);
  for (const auto rate :
       {&WorkerProfile::operations_per_second, &WorkerProfile::byte_operations_per_second})
    all.*rate = std::max(all.*rate, one.*rate * scaling);
  all.memory_bytes_per_second = std::max(all.memory_bytes_per_second, one.memory_bytes_per_second);
  return within_quota(all, one);
}

double measure_memory(ThreadPool& pool) {
  ProbeWeights weights;
  double rate = 0;
  // The best rounds may be from before the others began.
  pool.execute([&] { rate = streaming_rates(weights)[kStreamingRounds / 4]; });
  return rate;
}

// Containers have names and addresses of their own, but not a kernel.
void note_this_machine(WorkerProfile& profile) {
  const std::optional<std::string> boot = boot_id();
  if (!boot) return;
  profile.machine = std::hash<std::string>()(*boot);
  profile.machine_cores = machine_cores();
}

}  // namespace troupe::core
