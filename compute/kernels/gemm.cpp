// Chooses a product's kernel, and cuts it into shares for the threads.

#include "compute/kernels/gemm.hpp"

#include <algorithm>

#include "base/tensor.hpp"
#include "compute/kernels/gemm_blocked.hpp"
#include "compute/kernels/gemm_parts.hpp"
#include "compute/kernels/gemm_rounded.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/kernels/product_share.hpp"
#include "compute/kernels/streamed_rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// For more rows, narrow weights are widened once, into the cache.
constexpr int64_t kMostRowsStreamed = 16;
// A smaller right operand is likely to be in a cache, where long streams gain nothing.
constexpr int64_t kFewestStreamedColumns = 6 * kPanelWidth;
constexpr int64_t kLeastStreamedDepth = 512;

void multiply_share(const Product& product, const ProductShare& share) {
  if (share.is_empty()) return;
  const Product rows = rows_of(product, share.first_row, share.end_row);
  multiply_on_this_thread(panels_of(rows, share.first_panel, share.end_panel));
}

bool may_read_another(const Product& product) {
  return product.epilogue.gate != nullptr || product.epilogue.residual != nullptr;
}

void multiply_streamed(const Product& product, const PackedPanels& right) {
  const int64_t panels = panel_count(product.columns);
  Tensor sums(kFloat32, {product.rows, panels, kPanelWidth});
  sum_streamed_rows(product.left, product.rows, right, panels, sums.mutable_data<float>());
  finish_product(product, sums.data<float>());
}

bool has_large_panels(const Product& product) {
  return product.packed_right != nullptr && product.left.column_stride == 1 &&
         product.packed_depth <= product.depth && product.columns >= kFewestStreamedColumns &&
         product.depth >= kLeastStreamedDepth;
}

}  // namespace

void multiply_on_this_thread(const Product& product) {
  if (product.rows == 0 || product.columns == 0) return;
  const PackedPanels& narrow = product.narrow_right;
  if (lacks_rounded_left(product)) return run_serially([&] { multiply(product); });
  if (product.rounded_left.data != nullptr) return multiply_rounded(product);
  const bool has_few_rows = product.rows <= kMostRowsStreamed;
  if (has_few_rows && narrow.data != nullptr) return multiply_streamed(product, narrow);
  if (has_few_rows && has_large_panels(product)) {
    const PackedPanels floats = {reinterpret_cast<const std::byte*>(product.packed_right),
                                 {.depth = product.depth}};
    return multiply_streamed(product, floats);
  }
  multiply_blocked(product);
}

void multiply(std::span<const Product> products) {
  if (std::ranges::any_of(products, lacks_rounded_left))
    return round_and_multiply({products.begin(), products.end()});
  double cost = 0;
  int64_t row_unit = 1;
  for (const Product& product : products) {
    cost += product_effort(product.rows, product.depth, product.columns);
    if (product.rounded_left.data != nullptr) row_unit = bands_for(product).usual;
  }
  const auto shares = static_cast<int64_t>(
      cost < kLeastParallelCost
          ? 1
          : std::min<double>(available_threads(), 2 * cost / kLeastParallelCost));
  const bool take_turns = std::ranges::none_of(products, may_read_another);
  parallel_for(shares, cost / shares, [&](int64_t begin, int64_t end) {
    for (const Product& product : products) {
      const ProductCut cut = {product.rows, row_unit, panel_count(product.columns), shares,
                              take_turns ? &product - products.data() : 0};
      if (end - begin == shares)
        multiply_on_this_thread(product);
      else
        for (int64_t share = begin; share < end; ++share) multiply_share(product, cut.share(share));
    }
  });
}

void multiply(const Product& product) {
  multiply(std::span(&product, 1));
}

}  // namespace troupe::core
