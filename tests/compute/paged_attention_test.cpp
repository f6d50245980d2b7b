#include <cmath>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "compute/kernel.hpp"
#include "compute/parallel.hpp"
#include "graph/page_table.hpp"
#include "tests/support/operator_rows.hpp"
#include "tests/support/random_floats.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

struct PagedCase {
  std::string_view why;
  int64_t tokens;
  int64_t heads;
  int64_t key_heads;
  int64_t key_size;
  int64_t value_size;
  ElementType page_type = kFloat32;
  double tolerance = 1e-5;
  int64_t window = 0;
  float softcap = 0;
  bool has_sinks = false;
  bool is_latent = false;
  float magnitude = 1;  // of the values
};

const PagedCase kPagedCases[] = {
    {"several blocks", 530, 2, 2, 8, 8},
    {"groups that do not fill a tile", 70, 10, 2, 20, 80},
    {"more heads than a tile has", 20, 50, 1, 16, 16},
    {"a window across blocks", 300, 3, 1, 8, 24, kFloat32, 1e-5, 37},
    {"a window of one", 20, 2, 1, 8, 8, kFloat32, 1e-5, 1},
    {"a cap and sinks", 270, 4, 2, 8, 8, kFloat32, 1e-5, 0, 1.5F, true},
    {"float16", 40, 4, 2, 64, 64, kFloat16, 2e-3},
    {"beyond float16", 40, 2, 2, 8, 8, kFloat16, 2e-3, 0, 0, false, false, 1e9F},
    {"bytes", 40, 4, 2, 64, 64, kInt8, 3e-2},
    {"a latent cache", 40, 4, 1, 40, 24, kFloat16, 2e-3, 0, 0, false, true},
    {"values of seven vectors", 20, 7, 1, 8, 112},
    {"a window of several blocks, with sinks", 620, 3, 1, 32, 32, kInt8, 3e-2, 300, 0, true},
    {"a long latent cache", 530, 2, 1, 40, 24, kFloat16, 2e-3, 0, 0, false, true},
};

// One sequence's queries, keys and values.
class PagedTokens {
 public:
  static constexpr float kScale = 0.3F;

  PagedTokens(const PagedCase& c, uint32_t seed) : case_(c), random_(seed) {
    query = normal({c.tokens, c.heads, c.key_size}, 1);
    key = normal({c.tokens, c.key_heads, c.key_size}, 1);
    if (!c.is_latent) value = normal({c.tokens, c.key_heads, c.value_size}, c.magnitude);
    if (c.has_sinks) sinks = normal({c.heads}, 2);
  }

  Operation operation() const {
    return Operation::own("PagedAttention", {{"scale", kScale},
                                             {"softcap", case_.softcap},
                                             {"window", case_.window},
                                             {"value_size", case_.value_size},
                                             {"page_type", static_cast<int64_t>(case_.page_type)}});
  }

  // In chunks of these sizes, again and again, with its pages in falling order.
  std::vector<float> attend(const Kernel& kernel, const std::vector<int64_t>& chunks) const {
    std::vector<float> all;
    std::vector<int32_t> pages;
    for (int64_t first = 0, turn = 0, rows = 0; first < case_.tokens; first += rows) {
      rows = std::min(chunks[turn++ % chunks.size()], case_.tokens - first);
      while (std::ssize(pages) * kPageTokens < first + rows)
        pages.push_back(99 - std::ssize(pages));
      const int64_t passed =
          case_.window == 0 ? 0 : std::max<int64_t>(first + 1 - case_.window, 0) / kPageTokens;
      const auto part = [&](const Tensor& whole) {
        return whole ? whole.view(first * whole.dim(1) * whole.dim(2),
                                  {rows, whole.dim(1), whole.dim(2)})
                     : whole;
      };
      const std::vector<Value> inputs = {
          encoded(PageTable{{0, rows, first, std::span(pages).subspan(passed)}}), part(query),
          part(key), part(value), sinks};
      const Tensor out = kernel.evaluate(inputs)[0].tensor();
      std::ranges::copy(out.elements<float>(), std::back_inserter(all));
    }
    return all;
  }

  std::vector<double> plainly(int64_t token, int64_t head) const {
    const int64_t key_head = head / (case_.heads / case_.key_heads);
    const auto at = [](const Tensor& from, int64_t row, int64_t which) {
      return from.data<float>() + (row * from.dim(1) + which) * from.dim(2);
    };
    std::vector<double> sums(case_.value_size);
    double total = sinks ? std::exp(sinks.data<float>()[head]) : 0;
    for (int64_t seen = token; seen >= 0 && (case_.window == 0 || token - seen < case_.window);
         --seen) {
      const float* const own = at(query, token, head);
      double score =
          kScale * std::inner_product(own, own + case_.key_size, at(key, seen, key_head), 0.0);
      if (case_.softcap != 0) score = case_.softcap * std::tanh(score / case_.softcap);
      total += std::exp(score);
      for (int64_t i = 0; i < case_.value_size; ++i)
        sums[i] += std::exp(score) * at(value ? value : key, seen, key_head)[i];
    }
    for (double& sum : sums) sum /= total;
    return sums;
  }

  Tensor query;
  Tensor key;
  Tensor value;
  Tensor sinks;

 private:
  Tensor normal(const Shape& shape, float deviation) {
    return random_floats(shape, std::normal_distribution<float>(0, deviation), random_);
  }

  const PagedCase& case_;
  std::mt19937 random_;
};

TEST(PagedAttention, IsCausalAttentionWithTheSameBitsInAnyChunks) {
  ThreadPool pool(3);
  for (const PagedCase& c : kPagedCases) {
    SCOPED_TRACE(c.why);
    const PagedTokens tokens(c, 1);
    on_every_simd_target([&] {
      const Kernel kernel(tokens.operation());
      std::vector<float> whole;
      pool.execute([&] { whole = tokens.attend(kernel, {c.tokens}); });
      // The pages then hold another sequence's numbers beyond its own.
      PagedTokens(c, 2).attend(kernel, {c.tokens});
      run_serially([&] { EXPECT_TRUE(tokens.attend(kernel, {1}) == whole); });
      pool.execute([&] { EXPECT_TRUE(tokens.attend(kernel, {5, 64, 1, 17, 1, 1}) == whole); });

      for (int64_t row = 0; row < c.tokens * c.heads; row += 1 + row / 20) {
        const std::vector<double> want = tokens.plainly(row / c.heads, row % c.heads);
        for (int64_t i = 0; i < c.value_size; ++i)
          ASSERT_NEAR(whole[row * c.value_size + i], want[i], 2 * c.tolerance * c.magnitude) << row;
      }
    });
  }
}

TEST(PagedAttention, NanReachesOnlyTheQueriesThatSeeIt) {
  for (const ElementType page_type : {kFloat32, kFloat16, kInt8}) {
    for (Tensor PagedTokens::* spoilt : {&PagedTokens::key, &PagedTokens::value}) {
      const PagedCase c = {"", 40, 2, 1, 8, 8, page_type, 0, 5};
      PagedTokens tokens(c, 1);
      (tokens.*spoilt).mutable_data<float>()[20 * 8 + 3] = NAN;
      on_every_simd_target([&] {
        const std::vector<float> out = tokens.attend(Kernel(tokens.operation()), {40});
        for (int64_t token = 0; token < 40; ++token)
          EXPECT_EQ(std::isnan(out[token * 16 + 3]), token >= 20 && token < 25) << token;
      });
    }
  }
}

TEST(PagedAttention, NanThatAnotherSequenceLeftInAPageIsHidden) {
  for (const ElementType page_type : {kFloat32, kFloat16, kInt8}) {
    const PagedCase c = {"", 20, 2, 1, 8, 8, page_type};
    const PagedTokens tokens(c, 1);
    PagedTokens spoilt(c, 2);
    std::ranges::fill(spoilt.key.mutable_elements<float>(), NAN);
    std::ranges::fill(spoilt.value.mutable_elements<float>(), INFINITY);
    on_every_simd_target([&] {
      const Kernel kernel(tokens.operation());
      const std::vector<float> in_fresh_pages = tokens.attend(kernel, {3});
      spoilt.attend(kernel, {20});
      EXPECT_TRUE(tokens.attend(kernel, {3}) == in_fresh_pages);
    });
  }
}

TEST(PagedAttention, RefusesATableThatDoesNotFit) {
  constexpr std::string_view kOperator = "troupe.PagedAttention scale=1.0";
  constexpr std::string_view kRow = "f32[1,1,2]{1,2}";
  expect_computed({
      {"one token", kOperator, {"i32[4]{1,0,1,7}", kRow, kRow, kRow}, kRow},
      {"cut short",
       kOperator,
       {"i32[4]{1,0,2,7}", kRow, kRow, kRow},
       "a step's table is cut short"},
      {"too many rows",
       kOperator,
       {"i32[4]{2,0,1,7}", kRow, kRow, kRow},
       "the page table does not describe 1 rows"},
      {"too few pages",
       kOperator,
       {"i32[4]{1,16,1,7}", kRow, kRow, kRow},
       "the page table lacks page 0 of a sequence"},
      {"no such page",
       kOperator,
       {"i32[4]{1,0,1,-1}", kRow, kRow, kRow},
       "there is no page -1 of 1280 bytes"},
  });
}

}  // namespace
}  // namespace troupe::core
