#include "compute/kernels/gemm_rounded.hpp"

#include <algorithm>
#include <bit>

#include "base/rounding.hpp"
#include "compute/kernels/bfloat16_products.hpp"
#include "compute/kernels/gemm_blocked.hpp"
#include "compute/kernels/gemm_parts.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/kernels/rounded_rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Two streams of codes must each have this much on its way to keep memory busy.
constexpr int64_t kCodeBytesAhead = 4096;

void multiply_band(const Product& band, Lookahead lookahead, Tensor& sums) {
  const auto sum = band.narrow_right.layout.is_in_pairs ? sum_bfloat16_products : sum_code_products;
  sum(band, lookahead, sums.mutable_data<float>());
  finish_product(band, sums.data<float>());
}

bool round_alike(const Product& a, const Product& b) {
  return a.left == b.left && a.rows == b.rows && a.depth == b.depth &&
         Rounding::for_layout(a.narrow_right.layout) == Rounding::for_layout(b.narrow_right.layout);
}

}  // namespace

bool lacks_rounded_left(const Product& product) {
  return rounds_left(product.narrow_right.layout) && product.rounded_left.data == nullptr &&
         product.rows > 0;
}

void round_and_multiply(std::vector<Product> products) {
  std::vector<Product> lefts;
  double elements = 0;
  const auto place_of = [&](const Product& product) {
    const auto is_alike = [&](const Product& left) { return round_alike(left, product); };
    return std::ranges::find_if(lefts, is_alike) - lefts.begin();
  };
  for (const Product& product : products) {
    if (!lacks_rounded_left(product) || place_of(product) < std::ssize(lefts)) continue;
    lefts.push_back(product);
    elements += product.rows * product.depth;
  }
  std::vector<Tensor> rounded(lefts.size());
  parallel_for(std::ssize(lefts), elements / lefts.size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      rounded[i] = round_rows(lefts[i].left, lefts[i].rows, lefts[i].narrow_right.layout);
  });
  for (Product& product : products) {
    if (!lacks_rounded_left(product)) continue;
    const Tensor& words = rounded[place_of(product)];
    product.rounded_left = {words.data<int32_t>(), words.dim(1)};
  }
  multiply(products);
}

BandRows bands_for(const Product& product) {
  return product.narrow_right.layout.is_in_pairs ? kBfloat16BandRows : code_band_rows();
}

// A block of panels stays in the second-level cache while one band of rows after another passes
// it. Meanwhile the bands share the fetching of the next block.
void multiply_rounded(const Product& product) {
  const BandRows heights = bands_for(product);
  const int64_t panels = panel_count(product.columns);
  if (product.rows <= heights.most) {
    Tensor sums(kFloat32, {product.rows, panels, kPanelWidth});
    return multiply_band(product, {kCodeBytesAhead}, sums);
  }
  const int64_t bands = 1 + divide_up(product.rows - heights.most, heights.usual);
  const int slowness = std::bit_width<uint64_t>(bands) - 1;
  const int64_t panel_bytes = product.narrow_right.layout.panel_bytes();
  const int64_t quarter_of_cache = second_level_cache_floats() * sizeof(float) / 4;
  const int64_t block_panels = std::max<int64_t>(quarter_of_cache / panel_bytes / 2, 1) * 2;
  Tensor sums(kFloat32, {heights.most, block_panels, kPanelWidth});
  for (int64_t panel = 0; panel < panels; panel += block_panels) {
    const Product block = panels_of(product, panel, panel + block_panels);
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t end = band + 1 < bands ? (band + 1) * heights.usual : product.rows;
      const int64_t ahead = block_panels * panel_bytes + (band * panel_bytes >> slowness);
      multiply_band(rows_of(block, band * heights.usual, end), {ahead, slowness}, sums);
    }
  }
}

}  // namespace troupe::core
