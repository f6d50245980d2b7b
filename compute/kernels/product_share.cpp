#include "compute/kernels/product_share.hpp"

#include <algorithm>

#include "base/rounding.hpp"

namespace troupe::core {

// Cutting the rows keeps each thread's activations in its own cache from layer to layer, but has
// every thread fetch the whole right operand.
ProductShare ProductCut::share(int64_t index) const {
  const auto has_panels_to_spare = [&](int64_t row_parts) {
    return panels * row_parts >= 2 * shares;
  };
  const int64_t units = divide_up(rows, row_unit);
  int64_t row_parts = std::clamp<int64_t>(units, 1, shares);
  while (row_parts > 1 && (shares % row_parts != 0 || (rows < row_parts * kRowsToHideMemory &&
                                                       has_panels_to_spare(row_parts))))
    --row_parts;
  const int64_t column_parts = shares / row_parts;

  if (!has_panels_to_spare(row_parts)) index = (index + turn) % shares;
  const int64_t row_part = index / column_parts;
  const int64_t column_part = index % column_parts;
  const auto first_row = [&](int64_t part) {
    return std::min(units * part / row_parts * row_unit, rows);
  };
  return {first_row(row_part), first_row(row_part + 1), panels * column_part / column_parts,
          panels * (column_part + 1) / column_parts};
}

}  // namespace troupe::core
