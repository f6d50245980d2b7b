#include "compute/kernels/strided.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/type_dispatch.hpp"
#include "compute/kernels/interleave.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// The two innermost loops of a copy.
struct CopiedPlane {
  int64_t rows;
  int64_t columns;
  int64_t from_row;  // these four are strides
  int64_t from_column;
  int64_t to_row;
  int64_t to_column;
};

// Every processor has vectors of this size, and wider ones gain nothing when memory is the limit.
constexpr size_t kTileBytes = 16;
constexpr size_t kCacheLineBytes = 64;

// A square tile of n rows is transposed by log2(n) perfect shuffles.
template <class T, size_t... kLane>
void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                    std::index_sequence<kLane...>) {
  using Vector [[gnu::vector_size(kTileBytes)]] = T;
  constexpr size_t kSide = sizeof...(kLane);
  constexpr size_t kHalf = kSide / 2;
  Vector rows[kSide];
  (std::memcpy(&rows[kLane], from + int64_t{kLane} * from_stride, kTileBytes), ...);
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    Vector mixed[kSide];
#pragma GCC unroll 8
    for (size_t i = 0; i < kHalf; ++i) {
      const Vector a = rows[i];
      const Vector b = rows[i + kHalf];
      mixed[2 * i] = __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kSide)...);
      mixed[2 * i + 1] = __builtin_shufflevector(a, b, (kHalf + kLane / 2 + kLane % 2 * kSide)...);
    }
    ((rows[kLane] = mixed[kLane]), ...);
  }
  (std::memcpy(to + int64_t{kLane} * to_stride, &rows[kLane], kTileBytes), ...);
}

template <class T>
void fill_row(T* to, int64_t count, const T& source) {
  // A number is copied, so that the compiler knows that `to` does not overlap it.
  const std::conditional_t<std::is_trivially_copyable_v<T>, T, const T&> value = source;
  constexpr int64_t kBlock = std::max<int64_t>(kCacheLineBytes / sizeof(T), 1);
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock)
    for (int64_t k = 0; k < kBlock; ++k) to[i + k] = value;
  std::fill(to + i, to + count, value);
}

// A call to the C library would take longer than a short row does.
template <class T>
void copy_row(const T* from, int64_t count, T* to) {
  if constexpr (std::is_integral_v<T>) {
    constexpr int64_t kPiece = kTileBytes / sizeof(T);
    constexpr int64_t kMostPieces = 8;
    if (count >= kPiece && count <= kMostPieces * kPiece) {
      for (int64_t i = 0; i < count; i += kPiece) {
        const int64_t first = std::min(i, count - kPiece);
        std::memcpy(to + first, from + first, kTileBytes);
      }
      return;
    }
  }
  std::copy_n(from, count, to);
}

template <class T>
void copy_plane_rows(const T* from, T* to, CopiedPlane plane) {
  constexpr int64_t kShortRow = 4;
  const bool is_long = plane.columns > kShortRow && plane.to_column == 1;
  if (!is_long && plane.rows > plane.columns && plane.rows <= int64_t{kCacheLineBytes})
    plane = {plane.columns,  plane.rows,      plane.from_column,
             plane.from_row, plane.to_column, plane.to_row};
  const bool is_dense = plane.columns > kShortRow && plane.to_column == 1;
  for (int64_t row = 0; row < plane.rows; ++row) {
    const T* source = from + row * plane.from_row;
    T* target = to + row * plane.to_row;
    if (is_dense && plane.from_column == 1) {
      copy_row(source, plane.columns, target);
    } else if (is_dense && plane.from_column == 0) {
      fill_row(target, plane.columns, *source);
    } else {
#pragma GCC unroll 4
      for (int64_t column = 0; column < plane.columns; ++column)
        target[column * plane.to_column] = source[column * plane.from_column];
    }
  }
}

// For a plane that is read along its columns and written along its rows.
template <class T>
void transpose_block(const T* from, T* to, CopiedPlane plane) {
  if constexpr (std::is_integral_v<T>) {
    constexpr int64_t kSide = kTileBytes / sizeof(T);
    const int64_t rows = plane.rows / kSide * kSide;
    const int64_t columns = plane.columns / kSide * kSide;
    // Rows that lie far apart share few sets of the cache, so only a line's worth are open at once.
    constexpr int64_t kLine = kCacheLineBytes / sizeof(T);
    for (int64_t first = 0; first < columns; first += kLine)
      for (int64_t row = 0; row < rows; row += kSide)
        for (int64_t column = first; column < std::min(first + kLine, columns); column += kSide)
          transpose_tile(from + row + column * plane.from_column, plane.from_column,
                         to + row * plane.to_row + column, plane.to_row,
                         std::make_index_sequence<kSide>());
    if (columns < plane.columns)
      copy_plane_rows(from + columns * plane.from_column, to + columns,
                      {rows, plane.columns - columns, 1, plane.from_column, plane.to_row, 1});
    if (rows == plane.rows) return;
    plane.rows -= rows;
    from += rows;
    to += rows * plane.to_row;
  }
  copy_plane_rows(from, to, plane);
}

// Blocks keep what is read and what is written in cache until each line has been used whole.
template <class T>
void copy_plane(const T* from, T* to, const CopiedPlane& plane) {
  constexpr int64_t kBlockSide = 64;
  constexpr int64_t kFewColumns = 4;
  const bool transposes = plane.from_row == 1 && plane.from_column > 1 && plane.to_column == 1;
  if constexpr (std::is_same_v<T, uint8_t> || std::is_same_v<T, uint32_t>)
    if (transposes && plane.columns > 1 && plane.columns <= kMostInterleavedRows &&
        plane.to_row == plane.columns)
      return interleave(from, plane.columns, plane.from_column, plane.rows, to);
  if (!transposes && plane.columns > kFewColumns) return copy_plane_rows(from, to, plane);
  for (int64_t row = 0; row < plane.rows; row += kBlockSide) {
    for (int64_t column = 0; column < plane.columns; column += kBlockSide) {
      CopiedPlane block = plane;
      block.rows = std::min(kBlockSide, plane.rows - row);
      block.columns = std::min(kBlockSide, plane.columns - column);
      const T* source = from + row * plane.from_row + column * plane.from_column;
      T* target = to + row * plane.to_row + column * plane.to_column;
      if (transposes)
        transpose_block(source, target, block);
      else
        copy_plane_rows(source, target, block);
    }
  }
}

// Makes the loop that reads consecutive elements the innermost.
void read_consecutively(Walk& walk) {
  for (int64_t axis = 0; axis + 1 < walk.rank(); ++axis)
    if (walk[axis].strides[0] == 1) return walk.add(walk.remove(axis));
}

Shape permuted_axes(const Shape& values, const Shape& permutation) {
  Shape result;
  for (int64_t axis : permutation) result.push_back(values[axis]);
  return result;
}

}  // namespace

void copy_strided(Walk walk, const Tensor& from, int64_t from_first, Tensor& to, int64_t to_first) {
  constexpr double kCostOfStridedElement = 2;
  if (walk.size() == 0) return;
  const Walk::Axis columns = walk.remove_innermost();
  if (columns.strides[0] > 1) read_consecutively(walk);
  const Walk::Axis& rows = walk.innermost();
  const double cost_each = columns.strides[0] == 0 || columns.strides[0] == 1
                               ? size_of(from.type()) * kCostOfByte
                               : kCostOfStridedElement;

  const auto copy = [&](int64_t source, int64_t target, int64_t row_count, int64_t column_count) {
    with_storage_type(from.type(), [&]<class T>() {
      copy_plane(from.data<T>() + from_first + source, to.mutable_data<T>() + to_first + target,
                 {row_count, column_count, rows.strides[0], columns.strides[0], rows.strides[1],
                  columns.strides[1]});
    });
  };
  if (walk.rank() == 0) {
    parallel_for(columns.size, cost_each, [&](int64_t begin, int64_t end) {
      copy(begin * columns.strides[0], begin * columns.strides[1], 1, end - begin);
    });
    return;
  }
  walk.visit_in_parallel(columns.size * cost_each,
                         [&](const Walk::Offsets& offsets, int64_t, int64_t count) {
                           copy(offsets[0], offsets[1], count, columns.size);
                         });
}

void copy_strided(const Shape& block, const Tensor& from, const Strided& source, Tensor& to,
                  const Strided& target) {
  Walk walk;
  for (int64_t axis = 0; axis < block.rank(); ++axis)
    walk.add({block[axis], {source.strides[axis], target.strides[axis]}});
  copy_strided(walk, from, source.first, to, target.first);
}

void copy_strided(const Tensor& from, const Strided& source, Tensor& to) {
  copy_strided(to.shape(), from, source, to, {0, to.shape().strides()});
}

void transpose(const Tensor& from, const Shape& permutation, Tensor& to) {
  const Shape shape = permuted_axes(from.shape(), permutation);
  copy_strided(shape, from, {0, permuted_axes(from.shape().strides(), permutation)}, to,
               {0, shape.strides()});
}

Tensor transposed(const Tensor& from, const Shape& permutation) {
  Tensor result(from.type(), permuted_axes(from.shape(), permutation));
  transpose(from, permutation, result);
  return result;
}

void expand(const Tensor& from, Tensor& to) {
  copy_strided(from, {0, broadcast_strides(from.shape(), to.rank())}, to);
}

Tensor expanded(const Tensor& from, const Shape& shape) {
  if (from.size() == shape.element_count()) return from.reshaped(shape);
  Tensor result(from.type(), shape);
  expand(from, result);
  return result;
}

void copy_along(int64_t axis, int64_t count, const Tensor& from, int64_t from_index, Tensor& to,
                int64_t to_index) {
  constexpr int64_t kFewElements = 4096;
  const int64_t outer = to.shape().product(0, axis);
  const int64_t inner = to.shape().product(axis + 1, to.rank());
  if (outer == 1 && count * inner <= kFewElements)
    return copy_elements(from, from_index * inner, to, to_index * inner, count * inner);
  Walk walk;
  walk.add({outer, {from.dim(axis) * inner, to.dim(axis) * inner}});
  walk.add({count * inner, {1, 1}});
  copy_strided(walk, from, from_index * inner, to, to_index * inner);
}

}  // namespace troupe::core
