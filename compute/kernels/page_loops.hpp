#pragma once

#include <algorithm>
#include <span>

#include "compute/kernels/page_format.hpp"

// The vector loops of attention over pages, on the calling thread. Each sum is one chain of
// multiply-adds in a fixed order, so a query's result does not depend on the queries beside it.
namespace troupe::core {

inline constexpr int64_t kPagesInBlock = 16;
inline constexpr int64_t kKeysInBlock = kPagesInBlock * kPageTokens;

// One head's part of some consecutive pages.
using HeadPages = std::span<const std::byte* const>;

struct KeyRange {
  int64_t first;
  int64_t end;

  KeyRange within(KeyRange other) const {
    return {std::max(first, other.first), std::min(end, other.end)};
  }
  int64_t count() const { return end - first; }
};

// Rows of floats that someone else owns.
struct FloatRows {
  float* data;
  int64_t stride;
  int64_t count;

  float* operator[](int64_t row) const { return data + row * stride; }
  FloatRows part(int64_t first, int64_t rows) const { return {(*this)[first], stride, rows}; }
};

// The softmax of each of some queries over some keys, before its division.
struct PartialSoftmax {
  float* largest;    // of the scores
  float* weights;    // the sum of exp(score - largest) * kExponentialLift
  FloatRows values;  // summed with those weights

  static int64_t floats_for(const PageFormat& format, int64_t queries) {
    return 2 * in_whole_vectors(queries) + queries * format.value_stride();
  }
  static PartialSoftmax at(float* room, const PageFormat& format, int64_t queries) {
    const int64_t padded = in_whole_vectors(queries);
    return {room, room + padded, {room + 2 * padded, format.value_stride(), queries}};
  }
};

// Some queries, and the part of one block of keys that they see.
struct BlockAttention {
  PageFormat format;
  float scale;
  float softcap;  // none at 0
  FloatRows queries;
  HeadPages pages;
  std::span<const KeyRange> seen;  // by each query, counted from the first of the pages
  HeadPages upcoming;              // are fetched from memory meanwhile
  float* scratch;

  static int64_t scratch_floats(const PageFormat& format, int64_t queries);
};

// Has the processor begin to fetch them from memory.
void prefetch_pages(const PageFormat& format, HeadPages pages);

void attend_block(const BlockAttention& block, const PartialSoftmax& result);

// Extends `total` to the keys of `next`. A query that saw none of those keeps its bits.
void merge_softmax(const PartialSoftmax& next, const PartialSoftmax& total);

}  // namespace troupe::core
