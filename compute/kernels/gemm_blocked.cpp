#include "compute/kernels/gemm_blocked.hpp"

#include <algorithm>

#include <unistd.h>

#include "base/rounding.hpp"
#include "base/tensor.hpp"
#include "compute/kernels/gemm_parts.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/kernels/narrow_panels.hpp"

namespace troupe::core {
namespace {

// How far ahead a product that reads its right operand just once prefetches, in rows of it.
constexpr int64_t kStreamingDistance = 8;
// Deeper blocks save nothing, and their strips crowd the left block out of the cache.
constexpr int64_t kDeepest = 768;
// Rows of the right operand that are at most this far apart are as good as packed.
constexpr int64_t kCloseRows = 4 * kPanelWidth;

// The size of the fewest equal blocks that are at most `most`, as a multiple of `unit`.
int64_t even_block(int64_t size, int64_t most, int64_t unit) {
  return round_up(divide_up(size, divide_up(size, most)), unit);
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

}  // namespace

int64_t second_level_cache_floats() {
  static const int64_t floats = [] {
    constexpr int64_t kUsualBytes = 512 << 10;
    const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return (bytes > 0 ? bytes : kUsualBytes) / static_cast<int64_t>(sizeof(float));
  }();
  return floats;
}

// A third of the cache is for the left block; two strips and the output take the rest.
int64_t summed_depth(int64_t depth) {
  const int64_t deepest = std::min(kDeepest, second_level_cache_floats() / 3 / kRowsToHideMemory);
  depth = std::max<int64_t>(depth, 1);
  return std::min(depth, even_block(depth, deepest, kPanelWidth));
}

void multiply_blocked(const Product& product) {
  BlockedProduct(product).run();
}

}  // namespace troupe::core
