// Times a product with each format of weights: packed_products THREADS [DEPTH COLUMNS [FORMAT...]]
// It goes through more matrices than any cache holds, as a decoder does. Compare machine_limits.

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include <fmt/core.h>

#include "base/rounding.hpp"
#include "base/stopwatch.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/parallel.hpp"
#include "graph/block_format.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kBytesOfWeights = 256 << 20;
constexpr int64_t kRowCounts[] = {1, 2, 4, 8, 16, 256};

std::vector<std::pair<std::string, PanelLayout>> layouts_of(int64_t depth) {
  std::vector<std::pair<std::string, PanelLayout>> layouts = {
      {"F16", PanelLayout::of_floats(kFloat16, depth)},
      {"BF16", PanelLayout::of_floats(kBfloat16, depth)},
      {"BF16x2", PanelLayout::of_pairs(depth)},
      {"NBits8", PanelLayout::of_codes(PanelFormat::kByteCodes, depth, 64, false)},
      {"FP8", PanelLayout::of_float8(depth, 128)},
      {"NBits32", PanelLayout::of_codes(PanelFormat::kPairedNibbles, depth, 32, false)},
      {"NBits128", PanelLayout::of_codes(PanelFormat::kPairedNibbles, depth, 128, false)}};
  for (const BlockFormat& format : kBlockFormats)
    if (depth % format.weights == 0)
      layouts.emplace_back(format.name, PanelLayout::of_blocks(format, depth));
  return layouts;
}

// The least of several rounds, for one matrix.
double seconds_for(const Tensor& weights, const PanelLayout& layout, int64_t rows,
                   int64_t columns) {
  constexpr int kRounds = 15;
  constexpr int64_t kRowsInRound = 32;
  Tensor left(kFloat32, {rows, layout.depth});
  std::minstd_rand random;
  for (float& element : left.mutable_elements<float>())
    element = std::normal_distribution<float>()(random);
  Tensor out(kFloat32, {rows, columns});
  const int64_t bytes = layout.panel_bytes() * panel_count(columns);
  const int64_t count = divide_up(kRowsInRound, rows);

  double least = HUGE_VAL;
  for (int64_t round = 0, next = 0; round < kRounds; ++round) {
    const Stopwatch watch;
    for (int64_t i = 0; i < count; ++i, next = (next + 1) % (weights.size() / bytes))
      multiply({.rows = rows,
                .depth = layout.depth,
                .columns = columns,
                .left = {left.data<float>(), layout.depth},
                .narrow_right = {weights.data() + next * bytes, layout},
                .out = out.mutable_data<float>(),
                .out_stride = columns});
    least = std::min(least, watch.seconds());
  }
  return least / count;
}

void print_table(int64_t depth, int64_t columns, const std::vector<std::string>& wanted) {
  // This byte makes an ordinary number in every field of every format.
  constexpr uint8_t kFiller = 0x3C;
  Tensor weights(kUint8, {kBytesOfWeights});
  std::ranges::fill(weights.mutable_elements<uint8_t>(), kFiller);

  fmt::print("{:12}", "rows");
  for (const int64_t rows : kRowCounts) fmt::print("{:>13}", rows);
  fmt::print("   (GB/s of weights / G operations a second)\n");
  for (const auto& [name, layout] : layouts_of(depth)) {
    if (!wanted.empty() && std::ranges::count(wanted, name) == 0) continue;
    fmt::print("{:12}", name);
    for (const int64_t rows : kRowCounts) {
      const double nanoseconds = 1e9 * seconds_for(weights, layout, rows, columns);
      fmt::print("{:8.1f}/{:4.0f}", layout.panel_bytes() * panel_count(columns) / nanoseconds,
                 2.0 * rows * depth * columns / nanoseconds);
    }
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace troupe::core

int main(int count, char** arguments) {
  using namespace troupe::core;
  const auto number = [&](int place, int fallback) {
    return place < count ? std::atoi(arguments[place]) : fallback;
  };
  const std::vector<std::string> wanted(arguments + std::min(count, 4), arguments + count);
  ThreadPool(number(1, 0)).execute([&] { print_table(number(2, 2048), number(3, 4096), wanted); });
}
