// The kernels of a decoder's step, at sizes that are worth 64 cores (microseconds on each), have a
// part for each.

#include <numeric>

#include <gtest/gtest.h>

#include "compute/kernel.hpp"
#include "compute/loop_board.hpp"
#include "compute/ops/composition.hpp"
#include "compute/parallel.hpp"
#include "graph/page_table.hpp"
#include "graph/sampling.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

Tensor float_zeros(const Shape& shape) {
  return Tensor::zeros(kFloat32, shape);
}

// Each has the same rows, and pages of its own.
Tensor table_of_sequences(int64_t sequences, int64_t rows, int64_t first_position, int64_t pages) {
  std::vector<int32_t> numbers(sequences * pages);
  std::iota(numbers.begin(), numbers.end(), 0);
  PageTable table;
  for (int64_t i = 0; i < sequences; ++i)
    table.push_back({i * rows, rows, first_position, std::span(numbers).subspan(i * pages, pages)});
  return encoded(table);
}

std::vector<Value> attention_inputs(int64_t sequences, int64_t rows, int64_t length,
                                    int64_t key_heads) {
  const Tensor keys = float_zeros({sequences * rows, key_heads, 64});
  return {table_of_sequences(sequences, rows, length - rows, length / kPageTokens),
          float_zeros({sequences * rows, 4 * key_heads, 64}), keys, keys};
}

TEST(ManyCores, EachKernelOfAStepHasAPartForEvery) {
  constexpr int kCores = 64;
  const Tensor matrix = result_of(Kernel(parse_operation("troupe.PackMatrix columns=2048")),
                                  std::vector<Value>{float_zeros({2048, 2048})});
  const Tensor prompt = float_zeros({256, 8192});
  const Tensor angles = float_zeros({256, 1, 64});
  const Tensor heads = float_zeros({8, 16, 128});
  const Tensor gates = float_zeros({8, 16});
  constexpr std::string_view kAttention = "troupe.PagedAttention scale=1.0";
  const struct {
    std::string_view why;
    std::string_view operation;
    std::vector<Value> inputs;
  } cases[] = {
      {"a product of one row", "troupe.Linear columns=2048", {float_zeros({1, 2048}), matrix}},
      {"a prompt's product", "troupe.Linear columns=2048", {float_zeros({48, 2048}), matrix}},
      {"one token with one key head", kAttention, attention_inputs(1, 1, 16384, 1)},
      {"one token with four", kAttention, attention_inputs(1, 1, 4096, 4)},
      {"eight streams", kAttention, attention_inputs(8, 1, 1024, 2)},
      {"a second turn", kAttention, attention_inputs(1, 20, 4096, 2)},
      {"a prompt", kAttention, attention_inputs(1, 256, 256, 4)},
      {"a prompt's norm", "RMSNormalization", {prompt, float_zeros({8192})}},
      {"a prompt's rotation",
       "RotaryEmbedding",
       {prompt.reshaped({256, 64, 1, 128}), angles, angles}},
      {"recurrent streams",
       "troupe.GatedDelta scale=1.0",
       {table_of_sequences(8, 1, 1, 2), heads, heads, heads, gates, gates}},
      {"many streams' tokens",
       "troupe.SampleTokens",
       {float_zeros({kCores, 49152}), encoded(std::vector<SampledSequence>{{{}, kCores}})}},
  };
  ThreadPool pool(kCores);
  for (const auto& c : cases) {
    const Kernel kernel(parse_operation(c.operation));
    pool.execute([&] {
      kernel.evaluate(c.inputs);
      EXPECT_GE(LoopBoard::take_parts_of_last_loop(), kCores) << c.why;
    });
  }
}

}  // namespace
}  // namespace troupe::core
