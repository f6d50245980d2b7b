#include "compute/kernels/fold.hpp"

#include <algorithm>

#include "base/rounding.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/fold_loops.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// A longer axis is folded in pieces, and then the pieces are. That bounds the rounding error, and
// gives threads work where there are few results.
constexpr int64_t kLongestPiece = 4096;
// Results that are made side by side stay in the first cache.
constexpr int64_t kWidestStrip = 1024;

template <class T>
T neutral_element(Fold fold) {
  if (fold == Fold::kMax) return arithmetic::kLowest<T>;
  if (fold == Fold::kMin) return arithmetic::kHighest<T>;
  return fold == Fold::kProduct ? 1 : 0;
}

template <Fold kFold, class T>
T folded_with(T partial, T x) {
  using arithmetic::absolute, arithmetic::add, arithmetic::multiply;
  if constexpr (kFold == Fold::kSum) return add(partial, x);
  if constexpr (kFold == Fold::kSumOfMagnitudes) return add(partial, absolute(x));
  if constexpr (kFold == Fold::kSumOfSquares) return add(partial, multiply(x, x));
  if constexpr (kFold == Fold::kProduct) return multiply(partial, x);
  return kFold == Fold::kMax ? arithmetic::maximum(partial, x) : arithmetic::minimum(partial, x);
}

// How partial results are merged.
constexpr Fold later_fold(Fold fold) {
  return fold == Fold::kSumOfMagnitudes || fold == Fold::kSumOfSquares ? Fold::kSum : fold;
}

// Two partial results hide the latency of each step.
template <Fold kFold, class T>
T fold_run(const T* x, int64_t length) {
  T even = neutral_element<T>(kFold);
  T odd = length % 2 == 0 ? even : folded_with<kFold>(even, x[length - 1]);
  for (int64_t k = 0; k + 1 < length; k += 2) {
    even = folded_with<kFold>(even, x[k]);
    odd = folded_with<kFold>(odd, x[k + 1]);
  }
  return folded_with<later_fold(kFold)>(even, odd);
}

template <Fold kFold, class T>
void fold_plainly(const void* from, const FoldedBlock& given, void* to) {
  const FoldedBlock block = given;
  const auto* x = static_cast<const T*>(from);
  auto* results = static_cast<T*>(to);
  if (block.element_stride == 1) {
    for (int64_t i = 0; i < block.count; ++i, x += block.result_stride)
      results[i] = fold_run<kFold>(x, block.length);
    return;
  }
  std::fill_n(results, block.count, neutral_element<T>(kFold));
  for (int64_t k = 0; k < block.length; ++k)
    for (int64_t i = 0; i < block.count; ++i)
      results[i] = folded_with<kFold>(results[i], x[k * block.element_stride + i]);
}

ElementType folded_type(ElementType type) {
  return type == kBool ? kUint8 : type;
}

FoldLoop fold_loop(Fold fold, ElementType type) {
  using enum Fold;
  FoldLoop loop = nullptr;
  with_numeric_type(folded_type(type), [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      loop = float_fold_loop(fold);
    } else {
      constexpr FoldLoop kLoops[] = {
          fold_plainly<kSum, T>,          fold_plainly<kSumOfMagnitudes, T>,
          fold_plainly<kSumOfSquares, T>, fold_plainly<kProduct, T>,
          fold_plainly<kMax, T>,          fold_plainly<kMin, T>};
      loop = kLoops[static_cast<size_t>(fold)];
    }
  });
  return loop;
}

void fill_neutral(Fold fold, Tensor& to) {
  with_numeric_type(folded_type(to.type()), [&]<class T>() {
    const bool is_truth = to.type() == kBool && fold == Fold::kMin;
    std::ranges::fill(to.mutable_elements<T>(), is_truth ? T{1} : neutral_element<T>(fold));
  });
}

// Gives [outer, pieces, inner].
void fold_pieces(FoldLoop loop, const Tensor& from, const AroundAxis& around, int64_t pieces,
                 Tensor& to) {
  const size_t width = size_of(from.type());
  const int64_t piece_length = std::min(around.length, kLongestPiece);
  const int64_t strips = divide_up(around.inner, kWidestStrip);
  const double cost_each = piece_length * std::min(around.inner, kWidestStrip);
  parallel_for(around.outer * pieces * strips, cost_each, [&](int64_t begin, int64_t end) {
    if (around.inner == 1 && pieces == 1)
      return loop(from.data() + begin * around.length * width,
                  {end - begin, piece_length, piece_length, 1}, to.mutable_data() + begin * width);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t piece = task / strips;
      const int64_t column = task % strips * kWidestStrip;
      const int64_t row = piece % pieces * piece_length;
      const int64_t first = (piece / pieces * around.length + row) * around.inner + column;
      loop(from.data() + first * width,
           {std::min(kWidestStrip, around.inner - column),
            std::min(piece_length, around.length - row), 1, around.inner},
           to.mutable_data() + (piece * around.inner + column) * width);
    }
  });
}

}  // namespace

void fold_axis(Fold fold, const Tensor& from, const AroundAxis& around, Tensor& to) {
  if (from.size() == 0) return fill_neutral(fold, to);
  const FoldLoop loop = fold_loop(fold, from.type());
  const int64_t pieces = divide_up(around.length, kLongestPiece);
  if (pieces == 1) return fold_pieces(loop, from, around, 1, to);
  Tensor partial(from.type(), {around.outer, pieces, around.inner});
  fold_pieces(loop, from, around, pieces, partial);
  fold_axis(later_fold(fold), partial, {around.outer, pieces, around.inner}, to);
}

// Each run of neighbouring axes takes a pass, starting with the innermost.
void fold_axes(Fold fold, const Tensor& from, const Shape& kept, Tensor& to) {
  if (from.size() == 0) return fill_neutral(fold, to);
  const Shape& shape = from.shape();
  Tensor current = from;
  for (int64_t last = shape.rank();;) {
    while (last > 0 && kept[last - 1] == shape[last - 1]) --last;
    int64_t first = last;
    while (first > 0 && kept[first - 1] == 1) --first;
    const AroundAxis around = {shape.product(0, first), shape.product(first, last),
                               kept.product(last, shape.rank())};
    if (around.outer * around.inner == to.size()) return fold_axis(fold, current, around, to);
    Tensor partial(from.type(), {around.outer, around.inner});
    fold_axis(fold, current, around, partial);
    current = std::move(partial);
    fold = later_fold(fold);
    last = first;
  }
}

}  // namespace troupe::core
