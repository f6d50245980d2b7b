// GroupedLinear(x, choices, weights, packed...) multiplies each slot of each row by the matrix that
// it chose, so a matrix that no row chose is not read.
//
// x is [rows, slots, depth], or [rows, depth] if a row's slots all read the same. The result is
// [rows, slots, columns]; with weights, it is their weighted sum over the slots. Choices and
// weights are [rows, slots]. Without choices each slot has a matrix of its own, as heads do.

#include "compute/ops/experts/grouped_linear.hpp"

#include <algorithm>
#include <numeric>

#include "compute/kernels/gemm.hpp"
#include "compute/kernels/rounded_rows.hpp"
#include "compute/kernels/strips.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/matrix/packed_matrix.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// All slots of all rows, in the order of their matrices.
struct SlotOrder {
  std::vector<int64_t> starts;  // of each matrix's run, and then the end of the last
  std::vector<int64_t> places;  // of each slot

  SlotOrder(const Tensor& choices, int64_t slots, int64_t matrices) : starts(matrices + 1) {
    const auto choice = [&](int64_t slot) {
      return choices ? choices.data<int64_t>()[slot] : slot % matrices;
    };
    for (int64_t slot = 0; slot < slots; ++slot) {
      if (choice(slot) < 0 || choice(slot) >= matrices)
        throw InputError("there is no matrix {} among {}", choice(slot), matrices);
      places.push_back(starts[choice(slot) + 1]++);
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int64_t slot = 0; slot < slots; ++slot) places[slot] += starts[choice(slot)];
  }
};

class GroupedLinear final : public Op {
 public:
  using enum grouped_linear::Input;

  explicit GroupedLinear(const Operation& operation)
      : columns_(checked_columns(operation.integer("columns"))) {}

  Facts infer(InputFacts in) const override {
    require_type(in[kX], "x", {kFloat32});
    require_type(in[kChoices], "choices", {kInt64});
    require_type(in[kWeights], "weights", {kFloat32});
    const SymbolicShape& x = in[kX].shape;
    if (!x.has_rank() || (x.rank() != 2 && x.rank() != 3))
      throw ModelError("x is {}, not [rows,depth] or [rows,slots,depth]", x);
    if (in.size() <= kFirstMatrix) throw ModelError("it has no matrix");
    for (size_t i = kFirstMatrix; i < in.size(); ++i)
      if (!in.has(i) || differ(depth_of_packed(in[i], columns_), x[-1]))
        throw ModelError("cannot multiply {} by matrix {}", x, i - kFirstMatrix);

    const Dim slots = in.has(kChoices) ? shape_of_rank(in[kChoices], "choices", 2)[1]
                                       : static_cast<int64_t>(in.size() - kFirstMatrix);
    if (x.rank() == 3) require_shape(in[kX], "x", {x[0], slots, x[2]});
    require_shape(in[kChoices], "choices", {x[0], slots});
    require_shape(in[kWeights], "weights", {x[0], slots});
    return {{kFloat32, in.has(kWeights) ? Dims{x[0], columns_} : Dims{x[0], slots, columns_}}};
  }

  void run(Inputs in, Outputs out) const override {
    const auto matrices = static_cast<int64_t>(in.size() - kFirstMatrix);
    const int64_t slots = in.has(kChoices) ? in[kChoices].dim(1) : matrices;
    const SlotOrder order(in[kChoices], in[kX].dim(0) * slots, matrices);
    // Rows are rounded before they are repeated for their slots, where all matrices want the same.
    const int64_t depth = in[kX].dim(-1);
    const PanelLayout layout = PackedPanels::of(in[kFirstMatrix]).layout;
    const bool rounds = rounds_left(layout) && have_one_layout(in);
    const Tensor rows = in[kX].reshaped({in[kX].dim(0) * (in[kX].rank() == 3 ? slots : 1), depth});
    const Tensor left = in_order(
        rounds ? round_rows({rows.data<float>(), depth}, rows.dim(0), layout) : rows, order);
    Tensor results(kFloat32, {left.dim(0), columns_});
    std::vector<Product> products;
    for (int64_t matrix = 0; matrix < matrices; ++matrix) {
      const int64_t first = order.starts[matrix];
      const int64_t count = order.starts[matrix + 1] - first;
      if (count == 0) continue;
      Product& product = products.emplace_back(
          packed_product(nullptr, count, depth, in[kFirstMatrix + matrix], columns_,
                         results.mutable_data<float>() + first * columns_));
      product.left = rounds ? MatrixView<float>() : rows_from<float>(left, first);
      if (rounds) product.rounded_left = rows_from<int32_t>(left, first);
    }
    multiply(products);
    put_back(results, order, slots, in[kWeights], out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const double results =
        in.has(kWeights) ? estimated_elements(in[kWeights]) * columns_ : estimated_elements(out[0]);
    return 2 * results * in[kX].shape[-1].constant();
  }

 private:
  static bool have_one_layout(Inputs in) {
    const Tensor& first = in[kFirstMatrix];
    for (size_t i = kFirstMatrix + 1; i < in.size(); ++i)
      if (in[i].type() != first.type() || in[i].shape() != first.shape()) return false;
    return true;
  }

  template <class T>
  static MatrixView<T> rows_from(const Tensor& rows, int64_t first) {
    return {rows.data<T>() + first * rows.dim(1), rows.dim(1)};
  }

  // `rows` has one for each slot, or one for all the slots of a row of x.
  static Tensor in_order(const Tensor& rows, const SlotOrder& order) {
    Tensor ordered(rows.type(), {std::ssize(order.places), rows.dim(1)});
    const int64_t bytes = rows.dim(1) * size_of(rows.type());
    parallel_for(ordered.dim(0), rows.dim(1), [&](int64_t begin, int64_t end) {
      const int64_t repeats = ordered.dim(0) / rows.dim(0);
      for (int64_t slot = begin; slot < end; ++slot)
        std::copy_n(rows.data() + slot / repeats * bytes, bytes,
                    ordered.mutable_data() + order.places[slot] * bytes);
    });
    return ordered;
  }

  // A row is summed in the order of its slots, whatever other rows chose.
  void put_back(const Tensor& results, const SlotOrder& order, int64_t slots, const Tensor& weights,
                Tensor& out) const {
    const StripLoops<float> loops = strip_loops<float>();
    parallel_for(out.dim(0), slots * columns_, [&](int64_t begin, int64_t end) {
      float* to = out.mutable_data<float>();
      if (weights) std::fill(to + begin * columns_, to + end * columns_, 0.0F);
      for (int64_t slot = begin * slots; slot < end * slots; ++slot) {
        const float* from = results.data<float>() + order.places[slot] * columns_;
        if (weights)
          loops.add_scaled(from, weights.data<float>()[slot], to + slot / slots * columns_,
                           columns_);
        else
          std::copy_n(from, columns_, to + slot * columns_);
      }
    });
  }

  int64_t columns_;
};

}  // namespace

void add_grouped_linear_ops(OpTable& table) {
  constexpr int kMostInputs = 1 << 16;
  table.add<GroupedLinear>("troupe.GroupedLinear", {.inputs = {1, kMostInputs}});
}

}  // namespace troupe::core
