// Running sums and products.

#include <algorithm>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/broadcast.hpp"
#include "compute/kernels/fold.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class Cumulative final : public Op {
 public:
  Cumulative(const Operation& operation, Fold fold)
      : multiplies_(fold == Fold::kProduct),
        is_exclusive_(operation.flag("exclusive")),
        is_reversed_(operation.flag("reverse")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_number(x);
    require_indices(in[1], "the axis");
    require_one_element(in[1], "the axis");
    return {{x.type, x.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const auto around = AroundAxis::of(x.shape(), normalize_axis(to_integer(in[1]), x.rank()));
    const int64_t plane = around.length * around.inner;
    parallel_for(around.outer, 2.0 * plane, [&](int64_t begin, int64_t end) {
      with_type<float, double, int64_t, int32_t, uint64_t, uint32_t>(x.type(), [&]<class T>() {
        for (int64_t i = begin; i < end; ++i) {
          const T* from = x.data<T>() + i * plane;
          T* to = out[0].mutable_data<T>() + i * plane;
          if (multiplies_)
            accumulate(from, around, T{1}, arithmetic::multiply, to);
          else
            accumulate(from, around, T{0}, arithmetic::add, to);
        }
      });
    });
  }

 private:
  // Over one [length, inner] plane.
  template <class T, class Function>
  void accumulate(const T* from, AroundAxis around, T neutral, Function function, T* to) const {
    const int64_t step = is_reversed_ ? -around.inner : around.inner;
    int64_t row = is_reversed_ ? (around.length - 1) * around.inner : 0;
    const int64_t lag = is_exclusive_ ? step : 0;
    if (is_exclusive_)
      std::fill_n(to + row, around.inner, neutral);
    else
      std::copy_n(from + row, around.inner, to + row);
    T running = to[row];
    for (int64_t k = 1; k < around.length; ++k) {
      row += step;
      if (around.inner == 1) {
        running = function(running, from[row - lag]);
        to[row] = running;
      } else {
        const RowInput operands[] = {{to + row - step, 1}, {from + row - lag, 1}};
        map_row<T, T, T>(operands, static_cast<void*>(to + row), around.inner, function);
      }
    }
  }

  bool multiplies_;
  bool is_exclusive_;
  bool is_reversed_;
};

}  // namespace

void add_cumulative_ops(OpTable& table) {
  table.add<Cumulative>("CumSum", {.since = 11, .inputs = {2, 2}, .traits = kWidens}, Fold::kSum);
  table.add<Cumulative>("CumProd", {.since = 26, .inputs = {2, 2}, .traits = kWidens},
                        Fold::kProduct);
}

}  // namespace troupe::core
