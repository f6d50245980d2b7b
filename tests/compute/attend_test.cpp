#include "compute/kernels/attend.hpp"

#include <cmath>
#include <limits>
#include <random>

#include <gtest/gtest.h>

#include "compute/kernels/rows.hpp"
#include "compute/parallel.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/random_floats.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

HeadMatrices random_heads(const Shape& shape, std::minstd_rand& random) {
  return {random_floats(shape, std::uniform_real_distribution<float>(-1, 1), random),
          AxisOrder().of(shape, 4)};
}

const float* row_of(const HeadMatrices& all, int64_t item, int64_t head, int64_t row) {
  return all.tensor.data<float>() + all.offset(item, head, row);
}

void append_plain_attention(const AttentionJob& job, int64_t item, int64_t head, int64_t query,
                            std::vector<double>& out) {
  const int64_t key_head = head / (job.out.heads() / job.key.heads());
  std::vector<double> weights(job.key.rows());
  double total = 0;
  for (int64_t key = 0;
       key < job.key.rows() && (!job.causal_offset || key <= query + *job.causal_offset); ++key) {
    double score = 0;
    for (int64_t i = 0; i < job.key.columns(); ++i)
      score += row_of(job.query, item, head, query)[i] * row_of(job.key, item, key_head, key)[i];
    weights[key] = std::exp(score * job.scale + row_of(job.mask, item, head, query)[key]);
    total += weights[key];
  }
  for (int64_t i = 0; i < job.out.columns(); ++i) {
    double sum = 0;
    for (int64_t key = 0; key < job.key.rows(); ++key)
      sum += weights[key] * row_of(job.value, item, key_head, key)[i];
    out.push_back(sum / total);
  }
}

TEST(Attend, EqualsPlainLoopsOnEveryTarget) {
  struct Sizes {
    int64_t heads, key_heads, queries, keys, key_size, value_size;
    bool causal;
  };
  const Sizes cases[] = {{1, 1, 1, 1, 1, 1, false},    {6, 2, 1, 131, 64, 64, true},
                         {3, 3, 1, 70, 20, 96, false}, {2, 2, 53, 53, 32, 32, true},
                         {2, 2, 4, 5, 16, 7, true},    {4, 1, 7, 90, 9, 17, true},
                         {2, 1, 30, 19, 5, 80, false}};
  std::minstd_rand random;
  ThreadPool pool(3);
  for (const Sizes& c : cases) {
    AttentionJob job = {.query = random_heads({2, c.heads, c.queries, c.key_size}, random),
                        .key = random_heads({2, c.key_heads, c.keys, c.key_size}, random),
                        .value = random_heads({2, c.key_heads, c.keys, c.value_size}, random),
                        .mask = random_heads({1, c.heads, c.queries, c.keys}, random),
                        .out = random_heads({2, c.heads, c.queries, c.value_size}, random),
                        .scale = 0.3};
    if (c.causal) job.causal_offset = c.keys - c.queries;
    for (int64_t row = 0; row < c.heads * c.queries; ++row) {
      const auto mask = job.mask.tensor.mutable_elements<float>().subspan(row * c.keys, c.keys);
      std::ranges::fill(mask.last(random() % c.keys), std::numeric_limits<float>::lowest());
    }
    std::vector<double> want;
    for (int64_t row = 0; row < 2 * c.heads * c.queries; ++row)
      append_plain_attention(job, row / c.queries / c.heads, row / c.queries % c.heads,
                             row % c.queries, want);

    on_every_simd_target([&] {
      std::ranges::fill(job.out.tensor.mutable_elements<float>(), 9);
      pool.execute([&] { attend(job); });
      for (size_t i = 0; i < want.size(); ++i)
        ASSERT_NEAR(job.out.tensor.data<float>()[i], want[i], 2e-6)
            << c.queries << " queries, " << c.keys << " keys";
    });
  }
}

TEST(Attend, IgnoresWhatIsHidden) {
  constexpr int64_t kKeys = 40;
  std::minstd_rand random;
  for (const int64_t queries : {1, 5, 30}) {
    AttentionJob job = {.query = random_heads({1, 1, queries, 16}, random),
                        .key = random_heads({1, 1, kKeys, 16}, random),
                        .value = random_heads({1, 1, kKeys, 3}, random),
                        .mask = random_heads({1, 1, 1, kKeys}, random),
                        .out = random_heads({1, 1, queries, 3}, random),
                        .causal_offset = kKeys - queries};
    for (const int64_t key : {0, 7}) job.mask.tensor.mutable_data<float>()[key] = -INFINITY;
    std::vector<double> want;
    for (int64_t query = 0; query < queries; ++query)
      append_plain_attention(job, 0, 0, query, want);
    // Only the last query sees the last key.
    for (const int64_t key : {int64_t{0}, int64_t{7}, kKeys - 1}) {
      job.key.tensor.mutable_data<float>()[key * 16] = NAN;
      job.value.tensor.mutable_data<float>()[key * 3] = INFINITY;
    }
    on_every_simd_target([&] {
      attend(job);
      const std::span<const float> got = job.out.tensor.elements<float>();
      for (size_t i = 0; i + 3 < want.size(); ++i) ASSERT_NEAR(got[i], want[i], 2e-6) << queries;
      EXPECT_TRUE(std::isnan(got.back()));
    });
  }
  EXPECT_EQ(computed("Attention", {"f32[1,1,1,1]{1}", "f32[1,1,2,1]{nan,1}", "f32[1,1,2,1]{nan,4}",
                                   "bool[2]{0,1}"}),
            "f32[1,1,1,1]{4}");
}

TEST(RowLoops, HandleEveryTailOnEveryTarget) {
  on_every_simd_target([] {
    const RowLoops<float>& loops = row_loops<float>();
    for (const int64_t half : {1, 3, 8, 17, 1100}) {
      const std::vector<float> ones(2 * half, 1);
      const std::vector<float> threes(2 * half, 3);
      std::vector<float> out(2 * half + 1, 9);
      EXPECT_EQ(loops.sum(threes, Summand::kSquare, 1), 8 * half);
      EXPECT_EQ(loops.sum(ones, Summand::kMagnitude, 4), 6 * half);
      loops.rotate_halves(ones.data(), half, {ones.data(), threes.data()},
                          {threes.data(), ones.data()}, out.data());
      EXPECT_EQ(std::ranges::count(out, -2), half);
      EXPECT_EQ(std::ranges::count(out, 4), half);
      loops.apply(threes, {1, 2, 1, threes.data(), ones.data()}, out.data());
      EXPECT_EQ(std::ranges::count(out, 14), 2 * half);
      EXPECT_EQ(out.back(), 9);
    }
  });
}

}  // namespace
}  // namespace troupe::core
