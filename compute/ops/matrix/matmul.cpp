#include <algorithm>
#include <type_traits>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/axis_order.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

template <class Body>
void with_product_type(ElementType type, const Body& body) {
  with_type<float, double, int32_t, int64_t, uint32_t, uint64_t>(type, body);
}

void expect_factors(InputFacts in) {
  if (!is_float(in[0].type)) with_product_type(in[0].type, []<class>() {});
  require_type_of_first(in, {1, 2});
}

SymbolicShape batch_axes(const SymbolicShape& shape) {
  const Dims& dims = shape.dims();
  return Dims(dims.begin(), dims.end() - std::min<int64_t>(2, shape.rank()));
}

// As troupe.StridedMatMul, it reads its operands in another order of axes.
class MatMul final : public Op {
 public:
  explicit MatMul(const Operation& operation)
      : left_order_(operation, "left_perm"), right_order_(operation, "right_perm") {}

  Facts infer(InputFacts in) const override {
    expect_factors(in);
    const SymbolicShape left = left_order_.of(in[0].shape);
    const SymbolicShape right = right_order_.of(in[1].shape);
    if (!left.has_rank() || !right.has_rank()) return {{in[0].type}};
    if (left.rank() == 0 || right.rank() == 0 || differ(left[-1], right[right.rank() > 1 ? -2 : 0]))
      throw ModelError("cannot multiply {} by {}", left, right);
    Dims dims = broadcast(batch_axes(left), batch_axes(right)).dims();
    if (left.rank() > 1) dims.push_back(left[-2]);
    if (right.rank() > 1) dims.push_back(right[-1]);
    return {{in[0].type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t rank = std::max({in[0].rank(), in[1].rank(), int64_t{2}});
    const StridedShape left = left_order_.of(in[0].shape(), rank);
    StridedShape right = right_order_.of(in[1].shape(), rank);
    if (in[1].rank() == 1) {
      std::swap(right.sizes[rank - 2], right.sizes[rank - 1]);
      std::swap(right.strides[rank - 2], right.strides[rank - 1]);
    }
    // The rows join the walk, so that a batch that shares its right operand is one tall product.
    Walk batch;
    for (int64_t axis = 0; axis < rank - 2; ++axis)
      batch.add({std::max(left.sizes[axis], right.sizes[axis]),
                 {left.strides[axis], right.strides[axis]}});
    batch.add({left.sizes[rank - 2], {left.strides[rank - 2], 0}});
    const Walk::Axis rows =
        batch.innermost().strides[1] == 0 ? batch.remove_innermost() : Walk::Axis{1, {}};
    const int64_t depth = left.sizes.back();
    const int64_t columns = right.sizes.back();

    with_product_type(in[0].type(), [&]<class T>() {
      const auto multiply_run = [&](const Walk::Offsets& offsets, int64_t position, int64_t count) {
        const Walk::Offsets& steps = batch.innermost().strides;
        for (int64_t i = 0; i < count; ++i) {
          const MatrixView<T> a = {in[0].data<T>() + offsets[0] + i * steps[0], rows.strides[0],
                                   left.strides.back()};
          const MatrixView<T> b = {in[1].data<T>() + offsets[1] + i * steps[1],
                                   right.strides[rank - 2], right.strides.back()};
          T* result = out[0].mutable_data<T>() + (position + i) * rows.size * columns;
          if constexpr (std::is_same_v<T, float>)
            multiply({.rows = rows.size,
                      .depth = depth,
                      .columns = columns,
                      .left = a,
                      .right = b,
                      .out = result,
                      .out_stride = columns});
          else
            multiply_plain(rows.size, depth, columns, a, b, result);
        }
      };
      // Threads take whole products if there are enough to go round, and else parts of each.
      if (batch.size() < 2 * available_threads()) return batch.visit(0, batch.size(), multiply_run);
      const double cost = product_effort(rows.size, depth, columns);
      parallel_for(batch.size(), cost, [&](int64_t begin, int64_t end) {
        run_serially([&] { batch.visit(begin, end, multiply_run); });
      });
    });
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const SymbolicShape left = left_order_.of(in[0].shape);
    const bool has_depth = left.has_rank() && left.rank() > 0 && left[-1].is_constant();
    return 2 * estimated_elements(out[0]) * (has_depth ? left[-1].constant() : 1);
  }

 private:
  AxisOrder left_order_;
  AxisOrder right_order_;
};

class Gemm final : public Op {
 public:
  explicit Gemm(const Operation& operation)
      : alpha_(operation.real("alpha", 1)),
        beta_(operation.real("beta", 1)),
        transposes_a_(operation.flag("transA")),
        transposes_b_(operation.flag("transB")) {}

  Facts infer(InputFacts in) const override {
    expect_factors(in);
    const auto [rows, depth] = sizes_of(in[0], transposes_a_);
    const auto [other_depth, columns] = sizes_of(in[1], transposes_b_);
    if (differ(depth, other_depth))
      throw ModelError("cannot multiply [{},{}] by [{},{}]", rows, depth, other_depth, columns);
    const SymbolicShape shape = Dims{rows, columns};
    if (in.has(2) && !may_broadcast_to(in[2].shape, shape))
      throw ModelError("C {} does not broadcast to the product {}", in[2].shape, shape);
    return {{in[0].type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t rows = out[0].dim(0);
    const int64_t columns = out[0].dim(1);
    const int64_t depth = in[0].dim(transposes_a_ ? 0 : 1);
    const Tensor addend = in.has(2) && beta_ != 0 ? in[2] : Tensor();
    with_product_type(in[0].type(), [&]<class T>() {
      const MatrixView<T> a = view_of<T>(in[0], transposes_a_);
      const MatrixView<T> b = view_of<T>(in[1], transposes_b_);
      T* result = out[0].mutable_data<T>();
      if constexpr (std::is_same_v<T, float>) {
        multiply({.rows = rows,
                  .depth = depth,
                  .columns = columns,
                  .left = a,
                  .right = b,
                  .out = result,
                  .out_stride = columns,
                  .epilogue = prepare(addend, out[0])});
      } else {
        multiply_plain(rows, depth, columns, a, b, result);
        scale_and_add<T>(addend ? expanded(addend, out[0].shape()) : addend, out[0]);
      }
    });
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const Dim depth = sizes_of(in[0], transposes_a_).second;
    return 2 * estimated_elements(out[0]) * (depth.is_constant() ? depth.constant() : 1);
  }

 private:
  static std::pair<Dim, Dim> sizes_of(const Fact& matrix, bool transposes) {
    if (!matrix.shape.has_rank()) return {};
    if (matrix.shape.rank() != 2) throw ModelError("{} is not a matrix", matrix);
    return {matrix.shape[transposes ? 1 : 0], matrix.shape[transposes ? 0 : 1]};
  }

  template <class T>
  static MatrixView<T> view_of(const Tensor& matrix, bool transposes) {
    const MatrixView<T> view = {matrix.data<T>(), matrix.dim(1)};
    return transposes ? view.transposed() : view;
  }

  // An addend that is not a plain bias goes into the output first.
  Epilogue prepare(const Tensor& addend, Tensor& out) const {
    if (!addend) return {.scale = alpha_};
    if (beta_ == 1 && addend.rank() > 0 && addend.size() == out.dim(1) &&
        addend.dim(-1) == out.dim(1))
      return {.scale = alpha_, .column_bias = addend.data<float>()};
    expand(addend, out);
    if (beta_ != 1)
      for (float& element : out.mutable_elements<float>()) element *= beta_;
    return {.scale = alpha_, .residual = out.data<float>()};
  }

  template <class T>
  void scale_and_add(const Tensor& addend, Tensor& out) const {
    T* result = out.mutable_data<T>();
    if constexpr (std::is_integral_v<T>) {
      // A double cannot hold every int64.
      if (alpha_ == 1 && (beta_ == 1 || !addend)) {
        for (int64_t i = 0; addend && i < out.size(); ++i)
          result[i] = static_cast<uint64_t>(result[i]) + addend.data<T>()[i];
        return;
      }
    }
    for (int64_t i = 0; i < out.size(); ++i)
      set_number(out, i,
                 double{alpha_} * result[i] + (addend ? double{beta_} * addend.data<T>()[i] : 0));
  }

  float alpha_;
  float beta_;
  bool transposes_a_;
  bool transposes_b_;
};

}  // namespace

void add_matmul_ops(OpTable& table) {
  table.add<MatMul>("MatMul", {.inputs = {2, 2}, .traits = kWidens});
  table.add<MatMul>("troupe.StridedMatMul", {.inputs = {2, 2}, .traits = kWidens});
  table.add<Gemm>("Gemm", {.inputs = {2, 3}, .traits = kWidens});
}

}  // namespace troupe::core
