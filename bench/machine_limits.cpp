// Measures what no kernel can beat, and prints it as JSON: machine_limits THREADS

#include <algorithm>
#include <thread>
#include <vector>

#include <fmt/core.h>

#include "base/stopwatch.hpp"
#include "base/tensor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/machine_limits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "compute/kernels/byte_dots-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns the number of operations. Twelve chains hide the latency of two multiply-add units.
double multiply_and_add(int64_t steps, float* sink) {
  constexpr int kChains = 12;
  const hn::ScalableTag<float> d;
  const auto factor = hn::Set(d, *sink);
  hn::Vec<decltype(d)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(d, i + 1);
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll kChains
    for (auto& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  for (const auto& chain : chains) *sink += hn::GetLane(chain);
  return 2.0 * steps * kChains * hn::Lanes(d);
}

// The same for products of bytes, as small as those of 4-bit weights.
template <class Dots>
double add_byte_dots(int64_t steps, float* sink) {
  using byte_dots::Words;
  constexpr int kChains = 12;
  constexpr int kLinks = 8;
  constexpr int kOperationsInWord = 8;
  const byte_dots::WordTag d;
  Words sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Set(d, i + 1);
  for (int64_t step = 0; step < steps; step += kLinks) {
    byte_dots::Chain<Dots, 15> chains[kChains];
    TROUPE_UNROLLED(i, kChains) chains[i].begin(sums[i]);
    TROUPE_UNROLLED(link, kLinks) {
      const Words left = hn::Set(d, static_cast<int32_t>(step + link));
      TROUPE_UNROLLED(i, kChains) chains[i].add(left, sums[i]);
    }
    TROUPE_UNROLLED(i, kChains) sums[i] = chains[i].end(sums[i]);
  }
  for (const Words& sum : sums) *sink += hn::GetLane(sum);
  return 1.0 * kOperationsInWord * steps * kChains * hn::Lanes(d);
}

double multiply_and_add_bytes(int64_t steps, float* sink) {
  return byte_dots::with_byte_dots(
      [&]<class Dots>(Dots) { return add_byte_dots<Dots>(steps, sink); });
}

// Returns the number of bytes. One stream alone would leave the prefetchers partly idle.
double read_streams(const float* data, int64_t count, float* sink) {
  constexpr int kStreams = 8;
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  // The odd length keeps the streams out of each other's cache sets.
  const int64_t length = (count / kStreams / 1024 - 1) * 1024 + 64;
  hn::Vec<decltype(d)> sums[kStreams];
  for (auto& sum : sums) sum = hn::Zero(d);
  for (int64_t i = 0; i < length; i += lanes) {
#pragma GCC unroll kStreams
    for (int stream = 0; stream < kStreams; ++stream)
      sums[stream] = hn::Add(sums[stream], hn::LoadU(d, data + stream * length + i));
  }
  for (const auto& sum : sums) *sink += hn::GetLane(hn::SumOfLanes(d, sum));
  return static_cast<double>(sizeof(float)) * kStreams * length;
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {
namespace {

HWY_EXPORT(multiply_and_add);
HWY_EXPORT(multiply_and_add_bytes);
HWY_EXPORT(read_streams);

constexpr int kRounds = 15;
constexpr int64_t kSteps = 5'000'000;
constexpr int64_t kFloatsRead = 128 << 20;  // far more than any cache holds

// The best rate of several rounds. `work` gets its thread's number, and says how much it did.
template <class Work>
double best_rate(int threads, const Work& work) {
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Stopwatch watch;
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
    const double amount = threads * work(0);
    others.clear();
    best = std::max(best, amount / watch.seconds());
  }
  return best;
}

void print_limits(int threads) {
  const double flops = best_rate(threads, [](int) {
    float sink = 0.5F;
    return HWY_DYNAMIC_DISPATCH(multiply_and_add)(kSteps, &sink);
  });
  const double byte_operations = best_rate(threads, [](int) {
    float sink = 0;
    return HWY_DYNAMIC_DISPATCH(multiply_and_add_bytes)(kSteps, &sink);
  });
  const Tensor memory = Tensor::zeros(kFloat32, {kFloatsRead});
  const int64_t share = kFloatsRead / threads;
  const double bandwidth = best_rate(threads, [&](int thread) {
    float sink = 0;
    return HWY_DYNAMIC_DISPATCH(read_streams)(memory.data<float>() + thread * share, share, &sink);
  });
  fmt::print(R"({{"flops_per_second": {:.4g}, "byte_operations_per_second": {:.4g}, )"
             R"("bytes_per_second": {:.4g}}})"
             "\n",
             flops, byte_operations, bandwidth);
}

}  // namespace
}  // namespace troupe::core

int main(int argc, char** argv) try {
  troupe::core::print_limits(argc > 1 ? std::max(1, std::atoi(argv[1])) : 1);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
#endif
