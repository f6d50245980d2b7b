#include "compute/kernels/exact_sums.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/type_dispatch.hpp"
#include "compute/kernels/walk.hpp"

namespace troupe::core {
namespace {

using Signed128 = __int128;
using Unsigned128 = unsigned __int128;

// to = finish(total), where each total starts at 0 and takes its elements by total = add(total, x).
template <class Total, class T, class Add, class Finish>
void reduce_widely(const Tensor& from, const Shape& kept, Tensor& to, Add add, Finish finish) {
  Tensor storage = Tensor::zeros(kUint8, {to.size(), sizeof(Total)});
  auto* totals = reinterpret_cast<Total*>(storage.mutable_data());
  if (from.size() > 0) {
    const Shape strides = broadcast_strides(kept, kept.rank());
    Walk walk;
    for (int64_t axis = 0; axis < from.rank(); ++axis) walk.add({from.dim(axis), {strides[axis]}});
    const int64_t step = walk.innermost().strides[0];
    walk.visit(0, from.size(), [&](const Walk::Offsets& offsets, int64_t first, int64_t count) {
      Total* total = totals + offsets[0];
      for (const T x : from.elements<T>().subspan(first, count)) {
        *total = add(*total, x);
        total += step;
      }
    });
  }
  std::transform(totals, totals + to.size(), to.mutable_data<T>(), finish);
}

Unsigned128 squared(uint64_t x) {
  return Unsigned128{x} * x;
}

// A long double has the digits to be at most one off.
uint64_t whole_root(Unsigned128 x) {
  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  uint64_t root = std::min<long double>(std::sqrt(static_cast<long double>(x)), kLargest);
  while (squared(root) > x) --root;
  while (root < kLargest && squared(root + 1) <= x) ++root;
  return root;
}

}  // namespace

void integer_means(const Tensor& from, const Shape& kept, Tensor& to) {
  const int64_t count = std::max<int64_t>(from.size() / to.size(), 1);
  with_integer_type(from.type(), [&]<class T>() {
    reduce_widely<Signed128, T>(
        from, kept, to, [](Signed128 total, T x) { return total + x; },
        [count](Signed128 total) { return static_cast<T>(total / count); });
  });
}

void integer_norms(const Tensor& from, const Shape& kept, Tensor& to) {
  with_integer_type(from.type(), [&]<class T>() {
    const auto add_square = [](Unsigned128 total, T x) {
      const Unsigned128 square = squared(x > 0 ? Signed128{x} : -Signed128{x});
      return total + std::min(square, ~total);
    };
    reduce_widely<Unsigned128, T>(from, kept, to, add_square, [](Unsigned128 total) {
      return static_cast<T>(std::min<uint64_t>(whole_root(total), std::numeric_limits<T>::max()));
    });
  });
}

}  // namespace troupe::core
