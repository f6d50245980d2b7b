#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "graph/panel_layout.hpp"

// Writing panels of any format, in parallel. `packed` has the type and shape of a PanelLayout.
namespace troupe::core {

// Calls pack(first column, width, the panel's bytes) over threads.
void for_each_panel(int64_t columns, Tensor& packed,
                    FunctionRef<void(int64_t, int64_t, std::byte*)> pack);

// The columns from `first` on of a float matrix, or of its transpose, as floats or in a
// BlockFormat that fit_blocks() takes. The matrix may start at any byte.
void pack_columns(const Tensor& matrix, bool transposed, int64_t first, int64_t columns,
                  Tensor& packed);

// A matrix as MatMulNBits has it: each column's codes in a row, low bits first.
struct QuantizedColumns {
  int bits;
  int64_t block;
  int64_t blocks = 0;  // in a column
  const uint8_t* codes = nullptr;
  const float* scales = nullptr;
  const uint8_t* zeros = nullptr;     // packed as the codes are; null for the middle of their range
  const float* real_zeros = nullptr;  // in place of `zeros`, unless null

  int64_t column_bytes() const { return blocks * block * bits / 8; }
  int64_t zero_bytes() const { return (blocks * bits + 7) / 8; }
};

// Element `index` of a row of codes.
inline int code_at(const uint8_t* codes, int64_t index, int bits) {
  return codes[index * bits / 8] >> index * bits % 8 & ((1 << bits) - 1);
}

// Loses nothing.
void pack_columns(const QuantizedColumns& matrix, int64_t first, int64_t columns, Tensor& packed);

// `values` has a row for each column, and `scales` a float32 for each `block` of those. A NaN makes
// its block's scale so, which spares products from looking for it.
void pack_float8_columns(const Tensor& values, const Tensor& scales, int64_t block, Tensor& packed);

}  // namespace troupe::core
