#include <algorithm>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class Trilu final : public Op {
 public:
  explicit Trilu(const Operation& operation) : keeps_upper_(operation.flag("upper", true)) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (x.shape.has_rank() && x.shape.rank() < 2)
      throw ModelError("the input must have two axes or more, not the shape {}", x.shape);
    if (in.has(1)) {
      require_indices(in[1], "k");
      require_one_element(in[1], "k");
    }
    return {{x.type, x.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const int64_t rows = x.dim(-2);
    const int64_t columns = x.dim(-1);
    const int64_t diagonal = in.has(1) ? std::clamp(to_integer(in[1]), -rows, columns) : 0;
    const double cost = columns * size_of(x.type()) * kCostOfByte;
    parallel_for(x.size() / columns, cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t divide =
            std::clamp<int64_t>(row % rows + diagonal + (keeps_upper_ ? 0 : 1), 0, columns);
        keep_part(x, out[0], row * columns, keeps_upper_ ? divide : 0,
                  keeps_upper_ ? columns : divide);
      }
    });
  }

 private:
  // Copies the columns in [first, last) of the row at `offset`, and clears the others.
  static void keep_part(const Tensor& x, Tensor& out, int64_t offset, int64_t first, int64_t last) {
    if (x.data() != out.data()) copy_elements(x, offset + first, out, offset + first, last - first);
    with_storage_type(x.type(), [&]<class T>() {
      T* row = out.mutable_data<T>() + offset;
      std::fill(row, row + first, T{});
      std::fill(row + last, row + x.dim(-1), T{});
    });
  }

  bool keeps_upper_;
};

}  // namespace

void add_trilu_ops(OpTable& table) {
  table.add<Trilu>("Trilu", {.since = 14, .inputs = {1, 2}, .traits = kInPlace});
}

}  // namespace troupe::core
