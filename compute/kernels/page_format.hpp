#pragma once

#include <cstddef>
#include <cstdint>

#include "base/element_type.hpp"
#include "base/rounding.hpp"
#include "graph/page_table.hpp"

namespace troupe::core {

inline int64_t in_whole_vectors(int64_t count) {
  return round_up(count, kPageTokens);
}

// What one head of keys has in one page:
//   a float32 scale for each token's key, and then for each token's value;
//   the keys, as [key_size][kPageTokens];
//   the values, as [kPageTokens][value_stride()], unless they are the start of the keys.
// A number is its element times its scale. So a byte has its whole range, and float16 cannot
// overflow. A scale of NaN stands for any number that is not finite. Elements are always finite, so
// a weight of 0 hides them.
struct PageFormat {
  ElementType type;  // float32, float16 or int8
  int64_t key_size;
  int64_t value_size;
  bool values_in_keys = false;

  static constexpr size_t kValueScalesOffset = kPageTokens * sizeof(float);
  static constexpr size_t kKeysOffset = 2 * kValueScalesOffset;

  int64_t value_stride() const { return in_whole_vectors(value_size); }
  size_t values_offset() const { return kKeysOffset + key_size * kPageTokens * size_of(type); }
  size_t bytes() const {
    return values_offset() + (values_in_keys ? 0 : kPageTokens * value_stride() * size_of(type));
  }
};

// `value` is not read if the values are in the keys.
void store_token(const PageFormat& format, const float* key, const float* value, std::byte* page,
                 int64_t token);

}  // namespace troupe::core
