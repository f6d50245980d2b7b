// Cuts products into blocks for the cache and into shares for the threads.

#include "compute/kernels/gemm.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <unistd.h>

#include "base/rounding.hpp"
#include "base/tensor.hpp"
#include "compute/kernels/bfloat16_products.hpp"
#include "compute/kernels/code_products.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/kernels/narrow_panels.hpp"
#include "compute/kernels/product_share.hpp"
#include "compute/kernels/rounded_rows.hpp"
#include "compute/kernels/streamed_rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// How far ahead a product that reads its right operand just once prefetches, in rows of it.
constexpr int64_t kStreamingDistance = 8;
// Two streams of codes must each have this much on its way to keep memory busy.
constexpr int64_t kCodeBytesAhead = 4096;
// Deeper blocks save nothing, and their strips crowd the left block out of the cache.
constexpr int64_t kDeepest = 768;
// Rows of the right operand that are at most this far apart are as good as packed.
constexpr int64_t kCloseRows = 4 * kPanelWidth;
// For more rows, narrow weights are widened once, into the cache.
constexpr int64_t kMostRowsStreamed = 16;
// A smaller right operand is likely to be in a cache, where long streams gain nothing.
constexpr int64_t kFewestStreamedColumns = 6 * kPanelWidth;
constexpr int64_t kLeastStreamedDepth = 512;

// The size of the fewest equal blocks that are at most `most`, as a multiple of `unit`.
int64_t even_block(int64_t size, int64_t most, int64_t unit) {
  return round_up(divide_up(size, divide_up(size, most)), unit);
}

int64_t second_level_cache_floats() {
  static const int64_t floats = [] {
    constexpr int64_t kUsualBytes = 512 << 10;
    const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return (bytes > 0 ? bytes : kUsualBytes) / static_cast<int64_t>(sizeof(float));
  }();
  return floats;
}

int64_t packed_depth(const Product& product) {
  return std::max(product.depth, product.packed_depth);
}

Epilogue epilogue_from(const Product& product, int64_t row, int64_t column) {
  Epilogue part = product.epilogue;
  if (part.column_bias != nullptr) part.column_bias += column;
  if (part.row_bias != nullptr) part.row_bias += row;
  part.scaling = part.scaling.from(column);
  if (part.residual != nullptr) part.residual += row * product.out_stride + column;
  if (part.gate != nullptr) part.gate += row * product.out_stride + column;
  return part;
}

// Multiplies a block of the left operand, which stays in the second-level cache, by one strip of
// the right operand after another.
class BlockedProduct {
 public:
  explicit BlockedProduct(const Product& product)
      : product_(product), tile_(tile_shape(product.rows)) {
    const int64_t cache = second_level_cache_floats();
    block_depth_ = summed_depth(product.depth);
    // Rows that lie far apart are read as that many streams.
    if (product.rows <= tile_.rows && product.packed_right == nullptr &&
        product.right.column_stride == 1 && product.right.row_stride > 4 * kCloseRows)
      block_depth_ = std::min(block_depth_, kPanelWidth);
    block_rows_ =
        even_block(product.rows, std::max(cache / 3 / block_depth_, tile_.rows), tile_.rows);
    if (block_depth_ < product.depth && product.epilogue.residual == product.out)
      unfinished_sums_ = Tensor(kFloat32, {block_rows_, product.columns});
  }

  void run() {
    for (int64_t row = 0; row < product_.rows; row += block_rows_) {
      int64_t step = 0;
      do {
        run_block(row, step);
        step += block_depth_;
      } while (step < product_.depth);
    }
  }

 private:
  void run_block(int64_t row, int64_t step) {
    Strip strip = {.rows = std::min(block_rows_, product_.rows - row),
                   .depth = std::min(block_depth_, product_.depth - step)};
    choose_left(strip, row, step);
    for (int64_t column = 0; column < product_.columns; column += strip.columns) {
      strip.columns = strip_width(product_.columns - column);
      choose_output(strip, row, step, column);
      choose_right(strip, step, column);
      multiply_strip(strip);
    }
  }

  // The epilogue waits for the whole sum, since a large bias or residual would round each part.
  void choose_output(Strip& strip, int64_t row, int64_t step, int64_t column) {
    float* const out = product_.out + row * product_.out_stride + column;
    float* const sums = unfinished_sums_ ? unfinished_sums_.mutable_data<float>() + column : out;
    const int64_t sums_stride = unfinished_sums_ ? product_.columns : product_.out_stride;
    const bool is_last = step + strip.depth >= product_.depth;
    strip.earlier_sums = step > 0 ? sums : nullptr;
    strip.earlier_stride = sums_stride;
    strip.out = is_last ? out : sums;
    strip.out_stride = is_last ? product_.out_stride : sums_stride;
    strip.epilogue = is_last ? epilogue_from(product_, row, column) : Epilogue();
  }

  // A narrow last strip could not keep the multipliers busy, so the last two share their panels.
  // The wide tile of a single row exists only whole.
  int64_t strip_width(int64_t columns_left) const {
    if (product_.rows > 1 && columns_left > tile_.columns && columns_left < 2 * tile_.columns)
      return std::min(tile_.columns, divide_up(panel_count(columns_left), 2) * kPanelWidth);
    if (columns_left >= tile_.columns) return tile_.columns;
    return product_.rows > 1 ? columns_left : std::min(columns_left, tile_shape(2).columns);
  }

  void choose_left(Strip& strip, int64_t row, int64_t step) {
    const MatrixView<float> left = product_.left.from(row, step);
    strip.left = left.data;
    strip.left_stride = left.row_stride;
    if (left.column_stride == 1 || strip.depth <= 1) return;
    if (!left_copy_) left_copy_ = Tensor(kFloat32, {block_rows_, block_depth_});
    pack_rows(left, strip.rows, strip.depth, left_copy_.mutable_data<float>(), strip.depth);
    strip.left = left_copy_.data<float>();
    strip.left_stride = strip.depth;
  }

  void choose_right(Strip& strip, int64_t step, int64_t column) {
    if (product_.packed_right != nullptr) {
      const Panels all = {product_.packed_right, kPanelWidth, packed_depth(product_) * kPanelWidth};
      strip.right = all.from(step, column);
      strip.upcoming = upcoming(all, strip, step, column);
      return;
    }
    if (product_.narrow_right.data != nullptr) {
      widen_panels(product_.narrow_right, step, strip.depth, column, strip.columns,
                   room_for_right(strip));
      strip.upcoming = upcoming_narrow(strip, step, column);
      return;
    }
    const MatrixView<float> right = product_.right.from(step, column);
    // A copy pays if it is read often and the rows would otherwise crowd into few cache sets.
    const bool copy_pays = strip.rows > 2 * tile_.rows && right.row_stride > kCloseRows;
    if (right.column_stride == 1 && strip.columns % tile_.lanes == 0 && !copy_pays) {
      strip.right = {right.data, right.row_stride, kPanelWidth};
      return;
    }
    pack_panels(right, strip.depth, strip.columns, room_for_right(strip));
  }

  // Has the strip read a copy, which the caller writes.
  float* room_for_right(Strip& strip) {
    if (!right_copy_) right_copy_ = Tensor(kFloat32, {packed_size(block_depth_, tile_.columns)});
    strip.right = {right_copy_.data<float>(), kPanelWidth, strip.depth * kPanelWidth};
    return right_copy_.mutable_data<float>();
  }

  Panels upcoming(const Panels& all, const Strip& strip, int64_t step, int64_t column) const {
    // What is read again and again stays in the cache, where prefetching only takes bandwidth.
    if (product_.next_packed_right == all.data &&
        product_.depth * product_.columns <= second_level_cache_floats())
      return {};
    if (product_.rows <= tile_.rows) return all.from(step + kStreamingDistance, column);
    if (column + strip.columns < product_.columns) return all.from(step, column + strip.columns);
    if (step + strip.depth < product_.depth) return all.from(step + strip.depth, 0);
    return {product_.next_packed_right, all.row_stride, all.panel_stride};
  }

  // Of 16-bit weights, which would otherwise be widened no faster than memory delivers them.
  Panels upcoming_narrow(const Strip& strip, int64_t step, int64_t column) const {
    if (product_.narrow_right.layout.has_codes()) return {};
    constexpr int64_t kStepFloats = kPanelWidth / 2;
    const Panels all = {reinterpret_cast<const float*>(product_.narrow_right.data), kStepFloats,
                        product_.depth * kStepFloats};
    return upcoming(all, strip, step, column);
  }

  const Product& product_;
  TileShape tile_;
  int64_t block_rows_;
  int64_t block_depth_;
  Tensor left_copy_;
  Tensor right_copy_;
  Tensor unfinished_sums_;  // of a block of rows, where the output still holds the residual
};

Product rows_of(Product product, int64_t begin, int64_t end) {
  product.epilogue = epilogue_from(product, begin, 0);
  product.rows = end - begin;
  product.left = product.left.from(begin, 0);
  product.rounded_left = product.rounded_left.from(begin, 0);
  product.out += begin * product.out_stride;
  return product;
}

Product panels_of(Product product, int64_t begin, int64_t end) {
  const int64_t first = begin * kPanelWidth;
  product.epilogue = epilogue_from(product, 0, first);
  product.columns = std::min(end * kPanelWidth, product.columns) - first;
  if (product.packed_right != nullptr)
    product.packed_right += first * packed_depth(product);
  else if (product.narrow_right.data != nullptr)
    product.narrow_right.data = product.narrow_right.panel_of(first);
  else
    product.right = product.right.from(0, first);
  product.out += first;
  return product;
}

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

BandRows bands_for(const Product& product) {
  return product.narrow_right.layout.is_in_pairs ? kBfloat16BandRows : code_band_rows();
}

void multiply_band(const Product& band, Lookahead lookahead, Tensor& sums) {
  const auto sum = band.narrow_right.layout.is_in_pairs ? sum_bfloat16_products : sum_code_products;
  sum(band, lookahead, sums.mutable_data<float>());
  finish_product(band, sums.data<float>());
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

bool lacks_rounded_left(const Product& product) {
  return rounds_left(product.narrow_right.layout) && product.rounded_left.data == nullptr &&
         product.rows > 0;
}

bool round_alike(const Product& a, const Product& b) {
  return a.left == b.left && a.rows == b.rows && a.depth == b.depth &&
         Rounding::for_layout(a.narrow_right.layout) == Rounding::for_layout(b.narrow_right.layout);
}

// Rounds each left operand once, for all the products and threads that read it.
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

bool has_large_panels(const Product& product) {
  return product.packed_right != nullptr && product.left.column_stride == 1 &&
         product.packed_depth <= product.depth && product.columns >= kFewestStreamedColumns &&
         product.depth >= kLeastStreamedDepth;
}

}  // namespace

// A third of the cache is for the left block; two strips and the output take the rest.
int64_t summed_depth(int64_t depth) {
  const int64_t deepest = std::min(kDeepest, second_level_cache_floats() / 3 / kRowsToHideMemory);
  depth = std::max<int64_t>(depth, 1);
  return std::min(depth, even_block(depth, deepest, kPanelWidth));
}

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
  BlockedProduct(product).run();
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
