#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Gaussian elimination with partial pivoting, which overwrites the matrix.
double eliminate(double* matrix, int64_t n) {
  double determinant = 1;
  for (int64_t step = 0; step < n; ++step) {
    double* pivot = matrix + step * n;
    double* best = pivot;
    for (double* row = pivot + n; row < matrix + n * n; row += n)
      if (std::abs(row[step]) > std::abs(best[step]) || std::isnan(row[step])) best = row;
    if (best[step] == 0) return 0;
    if (best != pivot) {
      std::swap_ranges(pivot + step, pivot + n, best + step);
      determinant = -determinant;
    }
    determinant *= pivot[step];
    for (double* row = pivot + n; row < matrix + n * n; row += n) {
      const double factor = row[step] / pivot[step];
      for (int64_t column = step + 1; column < n; ++column) row[column] -= factor * pivot[column];
    }
  }
  return determinant;
}

class Determinant final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_float(x, "X");
    if (!x.shape.has_rank()) return {{x.type}};
    if (x.shape.rank() < 2 || differ(x.shape[-1], x.shape[-2]))
      throw ModelError("X {} does not end in square matrices", x.shape);
    return {{x.type, Dims(x.shape.dims().begin(), x.shape.dims().end() - 2)}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t n = in[0].dim(-1);
    parallel_for(out[0].size(), 1.0 * n * n * n, [&](int64_t begin, int64_t end) {
      Tensor scratch(kFloat64, {n, n});
      double* matrix = scratch.mutable_data<double>();
      for (int64_t i = begin; i < end; ++i) {
        with_float_type(in[0].type(), [&]<class T>() {
          std::copy_n(in[0].data<T>() + i * n * n, n * n, matrix);
        });
        set_number(out[0], i, eliminate(matrix, n));
      }
    });
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const double elements = estimated_elements(in[0]);
    return elements * std::sqrt(elements / std::max(1.0, estimated_elements(out[0])));
  }
};

}  // namespace

void add_determinant_ops(OpTable& table) {
  table.add<Determinant>("Det", {.since = 11, .traits = kWidens});
}

}  // namespace troupe::core
