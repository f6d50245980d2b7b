#include <algorithm>
#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/exact_sums.hpp"
#include "compute/kernels/fold.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

// What is done to each folded value.
enum class AfterFold { kNothing, kAverage, kRoot, kLogarithm };

template <class T, class Function>
void replace_each(Tensor& tensor, const Function& function) {
  for (T& element : tensor.mutable_elements<T>()) element = function(element);
}

class Reduce : public Op {
 public:
  Reduce(const Operation& operation, Fold fold, AfterFold after = AfterFold::kNothing)
      : fold_(fold),
        after_(after),
        axes_(operation, "axes", 1),
        keeps_axes_(operation.flag("keepdims", true)),
        none_means_none_(operation.flag("noop_with_empty_axes")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const bool is_extreme = fold_ == Fold::kMax || fold_ == Fold::kMin;
    if (x.type != kBool || !is_extreme) require_number(x);
    const SymbolicShape shape = reduced_shape(x.shape, axes_.sizes(in));
    if (has_known_elements(x) && shape.element_count().is(1) && shape.concrete())
      return {fact_with_elements(x.type, *shape.concrete(), {folded_sizes(*x.elements())})};
    return {{x.type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Shape kept = kept_shape(in);
    if (after_ == AfterFold::kNothing) return fold_axes(fold_, in[0], kept, out[0]);
    if (is_float(in[0].type())) return reduce_floats(in[0], kept, out[0]);
    if (after_ == AfterFold::kAverage) return integer_means(in[0], kept, out[0]);
    if (after_ == AfterFold::kRoot) return integer_norms(in[0], kept, out[0]);
    Tensor logarithms(kFloat64, out[0].shape());
    reduce_floats(converted(in[0], kFloat64), kept, logarithms);
    convert(logarithms, out[0]);
  }

 protected:
  // The input's shape, with 1 on the axes that are reduced.
  Shape kept_shape(Inputs in) const {
    Shape kept = in[0].shape();
    for (int64_t axis : reduced_axes(axes_.values(in), kept.rank())) kept[axis] = 1;
    return kept;
  }

 private:
  void reduce_floats(const Tensor& x, const Shape& kept, Tensor& result) const {
    fold_axes(fold_, x, kept, result);
    const int64_t count = x.size() / result.size();
    with_float_type(result.type(), [&]<class T>() {
      if (after_ == AfterFold::kRoot)
        replace_each<T>(result, [](T sum) { return std::sqrt(sum); });
      else if (after_ == AfterFold::kLogarithm)
        replace_each<T>(result, [](T sum) { return std::log(sum); });
      else
        replace_each<T>(result, [count](T sum) { return sum / count; });
    });
  }

  Shape reduced_axes(const std::vector<int64_t>& listed, int64_t rank) const {
    return distinct_axes(listed.empty() && !none_means_none_ ? leading_axes(rank) : listed, rank);
  }

  SymbolicShape reduced_shape(const SymbolicShape& shape, const std::optional<Dims>& listed) const {
    if (listed && listed->empty() && !none_means_none_ && !keeps_axes_)
      return SymbolicShape::scalar();
    if (!shape.has_rank()) return {};
    const auto constants = all_constants(listed);
    if (!constants && keeps_axes_) return join(shape, Dims(shape.rank(), 1));
    if (!constants) {
      if (!listed || std::ssize(*listed) > shape.rank()) return {};
      return SymbolicShape::of_rank(shape.rank() - std::ssize(*listed));
    }
    const Shape axes = reduced_axes(*constants, shape.rank());
    Dims dims;
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      if (std::ranges::count(axes, axis) == 0)
        dims.push_back(shape[axis]);
      else if (keeps_axes_)
        dims.emplace_back(1);
    }
    return dims;
  }

  Dim folded_sizes(const Dims& sizes) const {
    if (sizes.empty() || after_ != AfterFold::kNothing) return {};
    Dim result = sizes[0];
    for (const Dim& size : std::span(sizes).subspan(1)) {
      if (fold_ == Fold::kMax || fold_ == Fold::kMin)
        result = fold_ == Fold::kMax ? max(result, size) : min(result, size);
      else
        result = fold_ == Fold::kProduct ? result * size : result + size;
    }
    return fold_ == Fold::kSumOfMagnitudes || fold_ == Fold::kSumOfSquares ? Dim() : result;
  }

  Fold fold_;
  AfterFold after_;
  ListArgument axes_;
  bool keeps_axes_;
  bool none_means_none_;
};

// The largest element is taken out first, so that no exponential overflows.
class ReduceLogSumExp final : public Reduce {
 public:
  explicit ReduceLogSumExp(const Operation& operation)
      : Reduce(operation, Fold::kSum, AfterFold::kLogarithm),
        subtract_(Operation{"Sub"}),
        exp_(Operation{"Exp"}) {}

  void run(Inputs in, Outputs out) const override {
    const Tensor x = converted(in[0], in[0].type() == kFloat32 ? kFloat32 : kFloat64);
    const Shape kept = kept_shape(in);
    Tensor largest(x.type(), kept);
    Tensor sums(x.type(), kept);
    fold_axes(Fold::kMax, x, kept, largest);
    with_float_type(x.type(), [&]<class T>() {
      replace_each<T>(largest, [](T top) { return std::isfinite(top) ? top : 0; });
      fold_axes(Fold::kSum, result_of(exp_, {result_of(subtract_, {x, largest})}), kept, sums);
      const T* top = largest.data<T>();
      replace_each<T>(sums, [&](T sum) { return std::log(sum) + *top++; });
    });
    convert(sums, out[0]);
  }

 private:
  Kernel subtract_;
  Kernel exp_;
};

}  // namespace

void add_reduce_ops(OpTable& table) {
  const OpSpec spec = {.inputs = {1, 2}, .traits = kWidens, .shape_inputs = {1}};
  table.add<Reduce>("ReduceSum", spec, Fold::kSum);
  table.add<Reduce>("ReduceProd", spec, Fold::kProduct);
  table.add<Reduce>("ReduceMax", spec, Fold::kMax);
  table.add<Reduce>("ReduceMin", spec, Fold::kMin);
  table.add<Reduce>("ReduceL1", spec, Fold::kSumOfMagnitudes);
  table.add<Reduce>("ReduceSumSquare", spec, Fold::kSumOfSquares);
  table.add<Reduce>("ReduceMean", spec, Fold::kSum, AfterFold::kAverage);
  table.add<Reduce>("ReduceL2", spec, Fold::kSumOfSquares, AfterFold::kRoot);
  table.add<Reduce>("ReduceLogSum", spec, Fold::kSum, AfterFold::kLogarithm);
  table.add<ReduceLogSumExp>("ReduceLogSumExp", spec);
}

}  // namespace troupe::core
