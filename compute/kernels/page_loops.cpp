#include "compute/kernels/page_loops.hpp"

#include <limits>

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
constexpr size_t kLineBytes = 64;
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

// How far it is from one of `pages` to the upcoming page in the same place, if there is one.
HWY_INLINE ptrdiff_t to_upcoming(HeadPages pages, HeadPages upcoming, size_t place) {
  return place < upcoming.size() ? upcoming[place] - pages[place] : 0;
}

// As a tile reads an element, it has the same one of an upcoming page fetched. So memory and
// arithmetic are busy together, although pages lie where the processor cannot guess.
HWY_INLINE void prefetch_at(const void* element, ptrdiff_t distance) {
  __builtin_prefetch(static_cast<const std::byte*>(element) + distance, 0, 2);
}

template <class Element>
constexpr int kVectorsInLine = std::max<int>(kLineBytes / (kLanes * sizeof(Element)), 1);

template <class Element, int kRows, int kVectors>
HWY_NOINLINE void score_tile(const BlockAttention& block, size_t first_vector, FloatRows queries,
                             float* scores, HeadPages upcoming) {
  const Element* keys[kVectors];
  ptrdiff_t distances[kVectors];
  TROUPE_UNROLLED(v, kVectors) {
    const std::byte* const page = block.pages[(first_vector + v) / kVectorsInPage];
    keys[v] = reinterpret_cast<const Element*>(page + PageFormat::kKeysOffset) +
              (first_vector + v) % kVectorsInPage * kLanes;
    distances[v] = to_upcoming(block.pages, upcoming, (first_vector + v) / kVectorsInPage);
    prefetch_at(page, distances[v]);
    prefetch_at(page + PageFormat::kValueScalesOffset, distances[v]);
  }

  Vector sums[kRows][kVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::Zero(Tag());
  for (int64_t step = 0; step < block.format.key_size; ++step) {
    Vector elements[kVectors];
    TROUPE_UNROLLED(v, kVectors) {
      if (!upcoming.empty() && v % kVectorsInPage == 0)
        prefetch_at(keys[v] + step * kPageTokens, distances[v]);
      elements[v] = load_widened(keys[v] + step * kPageTokens);
    }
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

// Fills the places of `row` from `first` to `end`. The row has whole vectors.
HWY_INLINE void fill_lanes(float* row, int64_t first, int64_t end, float filler) {
  for (int64_t at = first / kLanes * kLanes; at < end; at += kLanes) {
    const auto is_filled = hn::AndNot(hn::FirstN(Tag(), std::max<int64_t>(first - at, 0)),
                                      hn::FirstN(Tag(), std::min<int64_t>(end - at, kLanes)));
    hn::StoreU(hn::IfThenElse(is_filled, hn::Set(Tag(), filler), hn::LoadU(Tag(), row + at)), Tag(),
               row + at);
  }
}

HWY_INLINE void fill_outside(std::span<float> row, KeyRange seen, float filler) {
  if (seen.count() <= 0) seen = {0, 0};
  fill_lanes(row.data(), 0, seen.first, filler);
  fill_lanes(row.data(), seen.end, std::ssize(row), filler);
}

// Turns scores into what each token's elements are multiplied by. Several rows go together, since
// each step of one waits for the step before.
template <int kRows>
HWY_INLINE void weigh_rows(HeadPages pages, float* scores, float* largest_of_rows,
                           float* sums_of_rows) {
  const size_t vectors = pages.size() * kVectorsInPage;
  const auto at = [&](int row, size_t vector) {
    return scores + row * kScoreStride + vector * kLanes;
  };
  Vector largest[kRows];
  TROUPE_UNROLLED(r, kRows) largest[r] = hn::Set(Tag(), std::numeric_limits<float>::lowest());
  for (size_t vector = 0; vector < vectors; ++vector)
    TROUPE_UNROLLED(r, kRows) largest[r] = hn::Max(largest[r], hn::LoadU(Tag(), at(r, vector)));
  TROUPE_UNROLLED(r, kRows) largest[r] = hn::MaxOfLanes(Tag(), largest[r]);

  Vector sums[kRows];
  TROUPE_UNROLLED(r, kRows) sums[r] = hn::Zero(Tag());
  for (size_t vector = 0; vector < vectors; ++vector) {
    const Vector scales = load_scales(pages, PageFormat::kValueScalesOffset, vector);
    TROUPE_UNROLLED(r, kRows) {
      const Vector weights = simd::lifted_exp(hn::Sub(hn::LoadU(Tag(), at(r, vector)), largest[r]));
      sums[r] = hn::Add(sums[r], weights);
      hn::StoreU(hn::Mul(weights, scales), Tag(), at(r, vector));
    }
  }
  TROUPE_UNROLLED(r, kRows) {
    largest_of_rows[r] = hn::GetLane(largest[r]);
    sums_of_rows[r] = hn::GetLane(hn::SumOfLanes(Tag(), sums[r]));
  }
}

// A key that a query does not see gets a weight of 0, even if its scale is NaN.
void weigh_all(const BlockAttention& block, const PartialSoftmax& result) {
  const int64_t queries = block.queries.count;
  const auto scores_of = [&](int64_t query) {
    return std::span(block.scratch + query * kScoreStride, block.pages.size() * kPageTokens);
  };
  for (int64_t query = 0; query < queries; ++query) {
    if (block.softcap != 0) cap_scores(scores_of(query), block.softcap);
    fill_outside(scores_of(query), block.seen[query], -std::numeric_limits<float>::infinity());
  }
  in_tiles<4, 3, 1>(0, queries, [&](int64_t first, auto rows) HWY_ATTR {
    weigh_rows<rows()>(block.pages, scores_of(first).data(), result.largest + first,
                       result.weights + first);
  });
  for (int64_t query = 0; query < queries; ++query)
    fill_outside(scores_of(query), block.seen[query], 0);
}

// The values of each of some pages, as [kPageTokens][stride].
struct PageValues {
  HeadPages pages;
  size_t offset;
  int64_t stride;
};

template <class Element, int kRows, int kVectors>
HWY_NOINLINE void sum_tile(const PageValues& values, int64_t first_column, const float* weights,
                           FloatRows out, HeadPages upcoming) {
  const int64_t stride = values.stride;
  Vector sums[kRows][kVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::Zero(Tag());
  for (size_t place = 0; place < values.pages.size(); ++place) {
    const ptrdiff_t distance = to_upcoming(values.pages, upcoming, place);
    const Element* value =
        reinterpret_cast<const Element*>(values.pages[place] + values.offset) + first_column;
    for (int token = 0; token < kPageTokens; ++token, ++weights, value += stride) {
      Vector elements[kVectors];
      TROUPE_UNROLLED(v, kVectors) {
        if (!upcoming.empty() && v % kVectorsInLine<Element> == 0)
          prefetch_at(value + v * kLanes, distance);
        elements[v] = load_widened(value + v * kLanes);
      }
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
  HeadPages upcoming = block.upcoming;
  if (upcoming.size() > block.pages.size())
    prefetch_pages(format, upcoming.subspan(block.pages.size()));
  const auto upcoming_for = [&](int64_t row) { return row == 0 ? upcoming : HeadPages(); };
  in_register_tiles(queries, std::ssize(block.pages) * kVectorsInPage,
                    [&](int64_t row, auto rows, int64_t vector, auto vectors) HWY_ATTR {
                      score_tile<Element, rows(), vectors()>(
                          block, vector, block.queries.part(row, rows()),
                          block.scratch + row * kScoreStride, upcoming_for(row));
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
    upcoming = {};
  }
  in_register_tiles(queries, values.stride / kLanes,
                    [&](int64_t row, auto rows, int64_t vector, auto vectors) HWY_ATTR {
                      sum_tile<Element, rows(), vectors()>(
                          values, vector * kLanes, block.scratch + row * kScoreStride,
                          result.values.part(row, rows()), upcoming_for(row));
                    });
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

void prefetch_pages(const PageFormat& format, HeadPages pages) {
  const size_t bytes = format.bytes();
  for (const std::byte* const page : pages)
    for (size_t at = 0; at < bytes; at += HWY_NAMESPACE::paged::kLineBytes)
      __builtin_prefetch(page + at, 0, 2);
}

void attend_block(const BlockAttention& block, const PartialSoftmax& result) {
  HWY_DYNAMIC_DISPATCH(attend_one_block)(block, result);
}

void merge_softmax(const PartialSoftmax& next, const PartialSoftmax& total) {
  HWY_DYNAMIC_DISPATCH(merge_partials)(next, total);
}

}  // namespace troupe::core
#endif
