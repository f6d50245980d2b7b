#include "compute/kernels/page_loops.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/page_loops.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/simd_math-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace paged {

using Tag = hn::CappedTag<float, kPageTokens>;
using Vector = hn::Vec<Tag>;

constexpr int kLanes = hn::MaxLanes(Tag());
constexpr int kVectorsInPage = kPageTokens / kLanes;
// The sums of a tile, its operands and one broadcast element fit in registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <class Element>
HWY_INLINE Vector load_widened(const Element* from) {
  const auto elements = hn::LoadU(hn::Rebind<Element, Tag>(), from);
  if constexpr (std::is_same_v<Element, float>)
    return elements;
  else if constexpr (std::is_same_v<Element, int8_t>)
    return hn::ConvertTo(Tag(), hn::PromoteTo(hn::RebindToSigned<Tag>(), elements));
  else
    return hn::PromoteTo(Tag(), elements);
}

template <class Element>
HWY_INLINE void store_narrowed(Vector numbers, Element* to) {
  const hn::Rebind<Element, Tag> narrow;
  if constexpr (std::is_same_v<Element, float>)
    hn::StoreU(numbers, narrow, to);
  else if constexpr (std::is_same_v<Element, int8_t>)
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(numbers)), narrow, to);
  else
    hn::StoreU(hn::DemoteTo(narrow, numbers), narrow, to);
}

template <class Body>
HWY_INLINE void with_element(ElementType type, const Body& body) {
  if (type == kFloat32) return body(float{});
  if (type == kInt8) return body(int8_t{});
  body(hwy::float16_t{});
}

// Calls body(first_row, count) for tiles of rows, with the count as a type.
template <int kRows = kTileRows, class Body>
HWY_INLINE void in_row_tiles(int64_t first, int64_t end, const Body& body) {
  for (; first + kRows <= end; first += kRows) body(first, std::integral_constant<int, kRows>());
  if constexpr (kRows > 1) in_row_tiles<std::min(kRows - 1, 4)>(first, end, body);
}

template <class Element>
HWY_INLINE float scale_for(const float* numbers, int64_t count) {
  // As integers, magnitudes keep their order, and NaN is the largest.
  const hn::RebindToSigned<Tag> integers;
  auto magnitudes = hn::Zero(integers);
  for (int64_t at = 0; at < count; at += kLanes) {
    const Vector some =
        simd::load_first(Tag(), numbers + at, std::min<int64_t>(kLanes, count - at));
    magnitudes = hn::Max(magnitudes, hn::BitCast(integers, hn::Abs(some)));
  }
  const float largest = hn::GetLane(hn::BitCast(Tag(), hn::MaxOfLanes(integers, magnitudes)));
  if (!std::isfinite(largest)) return std::numeric_limits<float>::quiet_NaN();
  if constexpr (std::is_same_v<Element, float>) return 1;

  constexpr float kLeastMagnitude = 0x1p-60F;
  const float magnitude = std::max(largest, kLeastMagnitude);
  if constexpr (std::is_same_v<Element, int8_t>) return magnitude / 127;
  // A power of two loses nothing.
  constexpr int kLargestExponent = 14;
  return std::ldexp(1.0F, std::ilogb(magnitude) - kLargestExponent);
}

// Gives the scale.
template <class Element>
HWY_INLINE float store_scaled(const float* numbers, int64_t count, Element* to, int64_t stride) {
  const float scale = scale_for<Element>(numbers, count);
  const Vector factor = hn::Set(Tag(), 1 / scale);
  for (int64_t at = 0; at < count; at += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, count - at);
    Element narrowed[kLanes];
    store_narrowed(hn::Mul(simd::load_first(Tag(), numbers + at, lanes), factor), narrowed);
    for (int64_t lane = 0; lane < lanes; ++lane) to[(at + lane) * stride] = narrowed[lane];
  }
  return scale;
}

void store_one_token(const PageFormat& format, const float* key, const float* value,
                     std::byte* page, int64_t token) {
  with_element(format.type, [&]<class Element>(Element) HWY_ATTR {
    auto* const scales = reinterpret_cast<float*>(page);
    auto* const keys = reinterpret_cast<Element*>(page + PageFormat::kKeysOffset);
    auto* const values = reinterpret_cast<Element*>(page + format.values_offset());
    scales[token] = store_scaled(key, format.key_size, keys + token, kPageTokens);
    scales[kPageTokens + token] =
        format.values_in_keys
            ? scales[token]
            : store_scaled(value, format.value_size, values + token * format.value_stride(), 1);
  });
}

// Past the last page, that one is scored again.
template <class Element, int kRows>
HWY_NOINLINE void score_tile(const PageFormat& format, HeadPages pages, int64_t first_vector,
                             FloatRows queries, FloatRows scores) {
  const int64_t last_vector = std::ssize(pages) * kVectorsInPage - 1;
  const size_t to_values = format.values_offset() - PageFormat::kKeysOffset;
  const Element* keys[kTileVectors];
  TROUPE_UNROLLED(v, kTileVectors) {
    const int64_t vector = std::min(first_vector + v, last_vector);
    keys[v] =
        reinterpret_cast<const Element*>(pages[vector / kVectorsInPage] + PageFormat::kKeysOffset) +
        vector % kVectorsInPage * kLanes;
  }

  Vector sums[kRows][kTileVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kTileVectors) sums[r][v] = hn::Zero(Tag());
  for (int64_t step = 0; step < format.key_size; ++step) {
    Vector elements[kTileVectors];
    TROUPE_UNROLLED(v, kTileVectors) {
      const Element* const line = keys[v] + step * kPageTokens;
      // A low tile is that of a single token, which waits for memory. Its values come next.
      if constexpr (kRows < kTileRows)
        __builtin_prefetch(reinterpret_cast<const std::byte*>(line) + to_values, 0, 2);
      elements[v] = load_widened(line);
    }
    TROUPE_UNROLLED(r, kRows) {
      const Vector query = hn::Set(Tag(), queries[r][step]);
      TROUPE_UNROLLED(v, kTileVectors) sums[r][v] = hn::MulAdd(query, elements[v], sums[r][v]);
    }
  }

  TROUPE_UNROLLED(v, kTileVectors) {
    const int64_t vector = std::min(first_vector + v, last_vector);
    const Vector scales =
        hn::LoadU(Tag(), reinterpret_cast<const float*>(pages[vector / kVectorsInPage]) +
                             vector % kVectorsInPage * kLanes);
    TROUPE_UNROLLED(r, kRows)
    hn::StoreU(hn::Mul(sums[r][v], scales), Tag(), scores[r] + vector * kLanes);
  }
}

void score_all(const PageFormat& format, HeadPages pages, FloatRows queries, FloatRows scores) {
  with_element(format.type, [&]<class Element>(Element) HWY_ATTR {
    for (int64_t vector = 0; vector < std::ssize(pages) * kVectorsInPage; vector += kTileVectors)
      in_row_tiles(0, queries.count, [&](int64_t row, auto rows) HWY_ATTR {
        score_tile<Element, rows()>(format, pages, vector, queries.part(row, rows()),
                                    scores.part(row, rows()));
      });
  });
}

void cap_all(std::span<float> scores, float scale, float cap) {
  for (size_t at = 0; at < scores.size(); at += kLanes) {
    const Vector ratio = hn::Mul(hn::LoadU(Tag(), &scores[at]), hn::Set(Tag(), scale / cap));
    hn::StoreU(hn::Mul(simd::tanh(ratio), hn::Set(Tag(), cap)), Tag(), &scores[at]);
  }
}

void scale_all(HeadPages pages, FloatRows weights) {
  for (int64_t token = 0; token < std::ssize(pages) * kPageTokens; token += kLanes) {
    const auto* const scales =
        reinterpret_cast<const float*>(pages[token / kPageTokens] + PageFormat::kValueScalesOffset);
    const Vector scale = hn::LoadU(Tag(), scales + token % kPageTokens);
    for (int64_t row = 0; row < weights.count; ++row)
      hn::StoreU(hn::Mul(hn::LoadU(Tag(), weights[row] + token), scale), Tag(),
                 weights[row] + token);
  }
}

struct TokenRange {
  int64_t first;
  int64_t end;
};

// Past the last vector of a value, that one is summed again.
template <class Element, int kRows>
HWY_NOINLINE void add_tile(const PageFormat& format, HeadPages pages, TokenRange tokens,
                           int64_t first_column, FloatRows weights, FloatRows out) {
  const int64_t stride = format.value_stride();
  const size_t values_offset = format.values_offset();
  int64_t columns[kTileVectors];
  TROUPE_UNROLLED(v, kTileVectors)
  columns[v] = std::min(first_column + v * kLanes, stride - kLanes);

  Vector sums[kRows][kTileVectors];
  TROUPE_UNROLLED(r, kRows)
  TROUPE_UNROLLED(v, kTileVectors) sums[r][v] = hn::LoadU(Tag(), out[r] + columns[v]);
  for (int64_t token = tokens.first; token < tokens.end;) {
    const int64_t page = token / kPageTokens;
    const Element* value = reinterpret_cast<const Element*>(pages[page] + values_offset) +
                           token % kPageTokens * stride;
    for (const int64_t end = std::min(tokens.end, (page + 1) * kPageTokens); token < end; ++token) {
      Vector elements[kTileVectors];
      TROUPE_UNROLLED(v, kTileVectors) elements[v] = load_widened(value + columns[v]);
      TROUPE_UNROLLED(r, kRows) {
        const Vector weight = hn::Set(Tag(), weights[r][token]);
        TROUPE_UNROLLED(v, kTileVectors) sums[r][v] = hn::MulAdd(weight, elements[v], sums[r][v]);
      }
      value += stride;
    }
  }
  TROUPE_UNROLLED(r, kRows)
  TROUPE_UNROLLED(v, kTileVectors) hn::StoreU(sums[r][v], Tag(), out[r] + columns[v]);
}

void add_all(const PageFormat& format, HeadPages pages, int64_t first, int64_t end,
             FloatRows weights, FloatRows sums) {
  with_element(format.type, [&]<class Element>(Element) HWY_ATTR {
    for (int64_t column = 0; column < format.value_size; column += kTileVectors * kLanes)
      in_row_tiles(0, weights.count, [&](int64_t row, auto rows) HWY_ATTR {
        add_tile<Element, rows()>(format, pages, {first, end}, column, weights.part(row, rows()),
                                  sums.part(row, rows()));
      });
  });
}

void unpack_all(const PageFormat& format, const std::byte* page, std::byte* to) {
  std::copy_n(page, PageFormat::kKeysOffset, to);
  auto* const values = reinterpret_cast<float*>(to + PageFormat::kKeysOffset);
  const int64_t stride = format.value_stride();
  with_element(format.type, [&]<class Element>(Element) HWY_ATTR {
    const auto* const keys = reinterpret_cast<const Element*>(page + PageFormat::kKeysOffset);
    for (int64_t column = 0; column < stride; ++column) {
      float line[kPageTokens] = {};
      for (int token = 0; token < kPageTokens && column < format.value_size; token += kLanes)
        hn::StoreU(load_widened(keys + column * kPageTokens + token), Tag(), line + token);
      for (int token = 0; token < kPageTokens; ++token)
        values[token * stride + column] = line[token];
    }
  });
}

}  // namespace paged

using paged::add_all;
using paged::cap_all;
using paged::scale_all;
using paged::score_all;
using paged::store_one_token;
using paged::unpack_all;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(add_all);
HWY_EXPORT(cap_all);
HWY_EXPORT(scale_all);
HWY_EXPORT(score_all);
HWY_EXPORT(store_one_token);
HWY_EXPORT(unpack_all);

void store_token(const PageFormat& format, const float* key, const float* value, std::byte* page,
                 int64_t token) {
  HWY_DYNAMIC_DISPATCH(store_one_token)(format, key, value, page, token);
}

void score_pages(const PageFormat& format, HeadPages pages, FloatRows queries, FloatRows scores) {
  HWY_DYNAMIC_DISPATCH(score_all)(format, pages, queries, scores);
}

void cap_scores(std::span<float> scores, float scale, float cap) {
  HWY_DYNAMIC_DISPATCH(cap_all)(scores, scale, cap);
}

void scale_weights(HeadPages pages, FloatRows weights) {
  HWY_DYNAMIC_DISPATCH(scale_all)(pages, weights);
}

void add_values(const PageFormat& format, HeadPages pages, int64_t first, int64_t end,
                FloatRows weights, FloatRows sums) {
  HWY_DYNAMIC_DISPATCH(add_all)(format, pages, first, end, weights, sums);
}

void unpack_values(const PageFormat& format, const std::byte* page, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(unpack_all)(format, page, to);
}

}  // namespace troupe::core
#endif
