#pragma once

#include <span>

#include "compute/kernels/page_format.hpp"

// The vector loops of attention over pages, on the calling thread. Each sum is one chain of
// multiply-adds in a fixed order, so a row's result does not depend on the rows beside it.
namespace troupe::core {

// One head's part of some consecutive pages.
using HeadPages = std::span<const std::byte* const>;

// Rows of floats that someone else owns.
struct FloatRows {
  float* data;
  int64_t stride;
  int64_t count;

  float* operator[](int64_t row) const { return data + row * stride; }
  FloatRows part(int64_t first, int64_t rows) const { return {(*this)[first], stride, rows}; }
};

// `value` is not read if the values are in the keys.
void store_token(const PageFormat& format, const float* key, const float* value, std::byte* page,
                 int64_t token);

// scores[row][token] = queries[row] . keys[token], for all tokens of the pages.
void score_pages(const PageFormat& format, HeadPages pages, FloatRows queries, FloatRows scores);

// scores = cap * tanh(scores * scale / cap)
void cap_scores(std::span<float> scores, float scale, float cap);

// Multiplies each row's weights by the scales of the pages' values.
void scale_weights(HeadPages pages, FloatRows weights);

// sums[row] += weights[row][token] * elements[token], for each token from `first` to `end` in turn.
void add_values(const PageFormat& format, HeadPages pages, int64_t first, int64_t end,
                FloatRows weights, FloatRows sums);

// Copies the values that a page has in its keys to a page of float32 whose keys have size 0.
void unpack_values(const PageFormat& format, const std::byte* page, std::byte* to);

}  // namespace troupe::core
