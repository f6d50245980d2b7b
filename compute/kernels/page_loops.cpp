#include "compute/kernels/page_loops.hpp"

#include <limits>

#include "compute/kernels/page_prefetcher.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/page_loops.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/page_elements-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace paged {

constexpr int kVectorsInPage = kPageTokens / kLanes;
// The sums of a tile, its operands and one broadcast element fit in registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
// Rows that are a power of two apart would crowd into few sets of the cache.
constexpr int64_t kScoreStride = kKeysInBlock + kPageTokens;

// Calls body(first, size) for tiles that cover [first, end), with the size as a type.
template <int kSize, int... kSmaller, class Body>
HWY_INLINE void in_tiles(int64_t first, int64_t end, const Body& body) {
  for (; first + kSize <= end; first += kSize) body(first, std::integral_constant<int, kSize>());
  if constexpr (sizeof...(kSmaller) > 0) in_tiles<kSmaller...>(first, end, body);
}

// Calls body(first_row, rows, first_vector, vectors). A strip of vectors meets all rows in turn.
template <class Body>
HWY_INLINE void in_register_tiles(int64_t row_count, int64_t vector_count, const Body& body) {
  in_tiles<kTileVectors, 2, 1>(0, vector_count, [&](int64_t vector, auto vectors) HWY_ATTR {
    in_tiles<kTileRows, 4, 3, 2, 1>(
        0, row_count, [&](int64_t row, auto rows) HWY_ATTR { body(row, rows, vector, vectors); });
  });
}

// The scales of one vector of tokens, from those at `offset` in each page.
HWY_INLINE Vector load_scales(HeadPages pages, size_t offset, size_t vector) {
  const auto* const scales =
      reinterpret_cast<const float*>(pages[vector / kVectorsInPage] + offset);
  return hn::LoadU(Tag(), scales + vector % kVectorsInPage * kLanes);
}

template <class Element, int kRows, int kVectors>
HWY_NOINLINE void score_tile(const BlockAttention& block, size_t first_vector, FloatRows queries,
                             float* scores) {
  const Element* keys[kVectors];
  TROUPE_UNROLLED(v, kVectors) {
    const std::byte* const page = block.pages[(first_vector + v) / kVectorsInPage];
    keys[v] = reinterpret_cast<const Element*>(page + PageFormat::kKeysOffset) +
              (first_vector + v) % kVectorsInPage * kLanes;
  }

  Vector sums[kRows][kVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::Zero(Tag());
  for (int64_t step = 0; step < block.format.key_size; ++step) {
    Vector elements[kVectors];
    TROUPE_UNROLLED(v, kVectors) elements[v] = load_widened(keys[v] + step * kPageTokens);
    TROUPE_UNROLLED(r, kRows) {
      const Vector query = hn::Set(Tag(), queries[r][step]);
      TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::MulAdd(query, elements[v], sums[r][v]);
    }
  }

  TROUPE_UNROLLED(v, kVectors) {
    const Vector scales =
        hn::Mul(load_scales(block.pages, 0, first_vector + v), hn::Set(Tag(), block.scale));
    TROUPE_UNROLLED(r, kRows)
    hn::StoreU(hn::Mul(sums[r][v], scales), Tag(),
               scores + r * kScoreStride + (first_vector + v) * kLanes);
  }
}

void cap_scores(std::span<float> scores, float cap) {
  for (size_t at = 0; at < scores.size(); at += kLanes) {
    const Vector ratio = hn::Mul(hn::LoadU(Tag(), &scores[at]), hn::Set(Tag(), 1 / cap));
    hn::StoreU(hn::Mul(simd::tanh(ratio), hn::Set(Tag(), cap)), Tag(), &scores[at]);
  }
}

HWY_INLINE void fill_outside(std::span<float> row, KeyRange seen, float filler) {
  if (seen.count() <= 0) seen = {0, 0};
  std::ranges::fill(row.first(seen.first), filler);
  std::ranges::fill(row.subspan(seen.end), filler);
}

HWY_INLINE float largest_score(std::span<const float> scores) {
  // Two take turns, so that a comparison need not wait for the one before it.
  Vector largest = hn::Set(Tag(), std::numeric_limits<float>::lowest());
  Vector other = largest;
  for (size_t at = 0; at < scores.size(); at += kLanes)
    other = std::exchange(largest, hn::Max(other, hn::LoadU(Tag(), &scores[at])));
  return hn::GetLane(hn::MaxOfLanes(Tag(), hn::Max(largest, other)));
}

// Turns scores into what each token's elements are multiplied by. Gives the sum of the weights.
HWY_INLINE float weigh_scores(std::span<float> scores, float largest, HeadPages pages) {
  Vector sum = hn::Zero(Tag());
  for (size_t at = 0; at < scores.size(); at += kLanes) {
    const Vector weights =
        simd::lifted_exp(hn::Sub(hn::LoadU(Tag(), &scores[at]), hn::Set(Tag(), largest)));
    sum = hn::Add(sum, weights);
    const Vector scales = load_scales(pages, PageFormat::kValueScalesOffset, at / kLanes);
    hn::StoreU(hn::Mul(weights, scales), Tag(), &scores[at]);
  }
  return hn::GetLane(hn::SumOfLanes(Tag(), sum));
}

// A key that a query does not see gets a weight of 0, even if its scale is NaN.
void weigh_all(const BlockAttention& block, const PartialSoftmax& result) {
  const auto scores_of = [&](int64_t query) {
    return std::span(block.scratch + query * kScoreStride, block.pages.size() * kPageTokens);
  };
  for (int64_t query = 0; query < block.queries.count; ++query) {
    if (block.softcap != 0) cap_scores(scores_of(query), block.softcap);
    fill_outside(scores_of(query), block.seen[query], -std::numeric_limits<float>::infinity());
  }
  for (int64_t query = 0; query < block.queries.count; ++query)
    result.largest[query] = largest_score(scores_of(query));
  for (int64_t query = 0; query < block.queries.count; ++query) {
    result.weights[query] = weigh_scores(scores_of(query), result.largest[query], block.pages);
    fill_outside(scores_of(query), block.seen[query], 0);
  }
}

// The values of each of some pages, as [kPageTokens][stride].
struct PageValues {
  HeadPages pages;
  size_t offset;
  int64_t stride;
};

template <class Element, int kRows, int kVectors>
HWY_NOINLINE void sum_tile(const PageValues& values, int64_t first_column, const float* weights,
                           FloatRows out, PagePrefetcher& prefetcher) {
  const int64_t stride = values.stride;
  Vector sums[kRows][kVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::Zero(Tag());
  for (const std::byte* const page : values.pages) {
    prefetcher.keep_pace(kPageTokens * kVectors * kLanes * sizeof(Element));
    const Element* value = reinterpret_cast<const Element*>(page + values.offset) + first_column;
    for (int token = 0; token < kPageTokens; ++token, ++weights, value += stride) {
      Vector elements[kVectors];
      TROUPE_UNROLLED(v, kVectors) elements[v] = load_widened(value + v * kLanes);
      TROUPE_UNROLLED(r, kRows) {
        const Vector weight = hn::Set(Tag(), weights[r * kScoreStride]);
        TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::MulAdd(weight, elements[v], sums[r][v]);
      }
    }
  }
  TROUPE_UNROLLED(r, kRows)
  TROUPE_UNROLLED(v, kVectors) hn::StoreU(sums[r][v], Tag(), out[r] + first_column + v * kLanes);
}

// Copies the values that a page has in its keys.
template <class Element>
void unpack_values(const PageFormat& format, const std::byte* page, Element* values) {
  const auto* const keys = reinterpret_cast<const Element*>(page + PageFormat::kKeysOffset);
  const int64_t stride = format.value_stride();
  for (int64_t column = 0; column < stride; ++column)
    for (int token = 0; token < kPageTokens; ++token)
      values[token * stride + column] =
          column < format.value_size ? keys[column * kPageTokens + token] : Element{};
}

template <class Element>
void attend_elements(const BlockAttention& block, const PartialSoftmax& result) {
  const PageFormat& format = block.format;
  const int64_t queries = block.queries.count;
  PagePrefetcher prefetcher(format, block.upcoming, (queries + kTileRows - 1) / kTileRows);
  in_register_tiles(queries, std::ssize(block.pages) * kVectorsInPage,
                    [&](int64_t row, auto rows, int64_t vector, auto vectors) HWY_ATTR {
                      prefetcher.keep_pace(format.key_size * vectors() * kLanes * sizeof(Element));
                      score_tile<Element, rows(), vectors()>(block, vector,
                                                             block.queries.part(row, rows()),
                                                             block.scratch + row * kScoreStride);
                    });
  weigh_all(block, result);

  PageValues values = {block.pages, format.values_offset(), format.value_stride()};
  const std::byte* copies[kPagesInBlock];
  if (format.values_in_keys) {
    auto* copy = reinterpret_cast<Element*>(block.scratch + queries * kScoreStride);
    for (size_t i = 0; i < block.pages.size(); ++i, copy += kPageTokens * values.stride) {
      unpack_values(format, block.pages[i], copy);
      copies[i] = reinterpret_cast<const std::byte*>(copy);
    }
    values = {HeadPages(copies, block.pages.size()), 0, values.stride};
  }
  in_register_tiles(queries, values.stride / kLanes,
                    [&](int64_t row, auto rows, int64_t vector, auto vectors) HWY_ATTR {
                      sum_tile<Element, rows(), vectors()>(
                          values, vector * kLanes, block.scratch + row * kScoreStride,
                          result.values.part(row, rows()), prefetcher);
                    });
  prefetcher.finish();
}

void attend_one_block(const BlockAttention& block, const PartialSoftmax& result) {
  with_element(block.format.type,
               [&]<class Element>(Element) HWY_ATTR { attend_elements<Element>(block, result); });
}

HWY_INLINE Vector mixed(Vector a, Vector a_share, Vector b, Vector b_share) {
  return hn::MulAdd(a, a_share, simd::rounded_product(b, b_share));
}

void merge_partials(const PartialSoftmax& next, const PartialSoftmax& total) {
  for (int64_t first = 0; first < total.values.count; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, total.values.count - first);
    const auto load = [&](const float* all)
                          HWY_ATTR { return simd::load_first(Tag(), all + first, count); };
    const Vector largest = hn::Max(load(total.largest), load(next.largest));
    const Vector old_share = simd::exp(hn::Sub(load(total.largest), largest));
    const Vector new_share = simd::exp(hn::Sub(load(next.largest), largest));
    hn::StoreU(largest, Tag(), total.largest + first);
    hn::StoreU(mixed(load(total.weights), old_share, load(next.weights), new_share), Tag(),
               total.weights + first);

    float old_shares[kLanes];
    float new_shares[kLanes];
    hn::StoreU(old_share, Tag(), old_shares);
    hn::StoreU(new_share, Tag(), new_shares);
    for (int64_t i = 0; i < count; ++i) {
      float* const sums = total.values[first + i];
      const float* const added = next.values[first + i];
      for (int64_t at = 0; at < total.values.stride; at += kLanes)
        hn::StoreU(mixed(hn::LoadU(Tag(), sums + at), hn::Set(Tag(), old_shares[i]),
                         hn::LoadU(Tag(), added + at), hn::Set(Tag(), new_shares[i])),
                   Tag(), sums + at);
    }
  }
}

}  // namespace paged

using paged::attend_one_block;
using paged::merge_partials;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(attend_one_block);
HWY_EXPORT(merge_partials);

int64_t BlockAttention::scratch_floats(const PageFormat& format, int64_t queries) {
  return queries * HWY_NAMESPACE::paged::kScoreStride +
         (format.values_in_keys ? kKeysInBlock * format.value_stride() : 0);
}

void attend_block(const BlockAttention& block, const PartialSoftmax& result) {
  HWY_DYNAMIC_DISPATCH(attend_one_block)(block, result);
}

void merge_softmax(const PartialSoftmax& next, const PartialSoftmax& total) {
  HWY_DYNAMIC_DISPATCH(merge_partials)(next, total);
}

}  // namespace troupe::core
#endif
