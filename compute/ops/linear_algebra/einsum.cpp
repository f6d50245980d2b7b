// Einsum, as transposes, sums and batched products of two operands at a time.

#include <algorithm>
#include <array>
#include <deque>

#include "base/function_ref.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/linear_algebra/equation.hpp"

namespace troupe::core {
namespace {

using Label = Equation::Label;
using Labels = Equation::Labels;

bool has_label(const Labels& labels, Label label) {
  return labels.find(label) != Labels::npos;
}

Labels labels_where(Labels labels, FunctionRef<bool(Label)> wanted) {
  std::erase_if(labels, [&](Label label) { return !wanted(label); });
  return labels;
}

// A tensor with a different label on each axis. It has no axis of size 1, so nothing is left to
// broadcast.
struct Factor {
  Tensor tensor;
  Labels labels;

  // Takes the diagonal where a label is repeated.
  static Factor of(const Tensor& operand, const Labels& written) {
    const Shape strides = operand.shape().strides();
    Labels labels;
    Shape shape;
    Strided source = {0, {}};
    for (int64_t axis = 0; axis < operand.rank(); ++axis) {
      if (operand.dim(axis) == 1) continue;
      if (has_label(labels, written[axis])) {
        source.strides[labels.find(written[axis])] += strides[axis];
        continue;
      }
      labels += written[axis];
      shape.push_back(operand.dim(axis));
      source.strides.push_back(strides[axis]);
    }
    if (shape.element_count() == operand.size()) return {operand.reshaped(shape), labels};
    Tensor diagonal(operand.type(), shape);
    copy_strided(operand, source, diagonal);
    return {diagonal, labels};
  }

  bool has(Label label) const { return has_label(labels, label); }
  int64_t size_at(Label label) const { return tensor.dim(labels.find(label)); }

  // With the axes in this order, and those of each group merged into one.
  Tensor grouped(std::initializer_list<Labels> groups) const {
    Shape permutation;
    Shape shape;
    for (const Labels& group : groups) {
      int64_t size = 1;
      for (const Label label : group) {
        permutation.push_back(labels.find(label));
        size *= size_at(label);
      }
      shape.push_back(size);
    }
    const bool in_order = std::is_sorted(permutation.begin(), permutation.end());
    return (in_order ? tensor : transposed(tensor, permutation)).reshaped(shape);
  }
};

struct ContractionKernels {
  Kernel multiply{Operation{"Mul"}};
  Kernel product{Operation{"MatMul"}};
  Kernel sum_last_axis{Operation{"ReduceSum", {{"axes", std::vector<int64_t>{-1}}}, "", 11}};
};

// One evaluation, on operands that are not empty.
class Contraction {
 public:
  Contraction(const ContractionKernels& kernels, std::deque<Factor> factors, const Labels& output)
      : kernels_(kernels), waiting_(std::move(factors)) {
    for (const Label label : output) ++uses_[label];
    for (const Factor& factor : waiting_) {
      for (const Label label : factor.labels) {
        ++uses_[label];
        sizes_[label] = factor.size_at(label);
      }
    }
  }

  Factor result() {
    Factor result = summed(take(0), {});
    while (!waiting_.empty())
      result = contracted(result, summed(take(best_partner(result)), result.labels));
    return result;
  }

 private:
  Factor take(size_t index) {
    std::swap(waiting_[index], waiting_.front());
    Factor factor = std::move(waiting_.front());
    waiting_.pop_front();
    for (const Label label : factor.labels) --uses_[label];
    return factor;
  }

  // The one among the next few factors that leaves the smallest result.
  size_t best_partner(const Factor& left) const {
    constexpr size_t kLookAhead = 16;
    std::vector<double> sizes(std::min(kLookAhead, waiting_.size()), 1);
    for (size_t i = 0; i < sizes.size(); ++i) {
      for (const Label label : waiting_[i].labels) {
        if (left.has(label) && uses_[label] == 1) sizes[i] /= sizes_[label];
        if (!left.has(label) && uses_[label] > 1) sizes[i] *= sizes_[label];
      }
    }
    return std::ranges::min_element(sizes) - sizes.begin();
  }

  Factor labelled(const Tensor& tensor, const Labels& labels) const {
    Shape shape;
    for (const Label label : labels) shape.push_back(sizes_[label]);
    return {tensor.reshaped(shape), labels};
  }

  // Sums over the labels that neither the partner nor anything later has.
  Factor summed(const Factor& factor, const Labels& partner) const {
    const auto needed = [&](Label label) { return uses_[label] > 0 || has_label(partner, label); };
    const Labels kept = labels_where(factor.labels, needed);
    if (kept == factor.labels) return factor;
    const Labels rest = labels_where(factor.labels, [&](Label label) { return !needed(label); });
    return labelled(result_of(kernels_.sum_last_axis, {factor.grouped({kept, rest})}), kept);
  }

  Factor contracted(const Factor& left, const Factor& right) const {
    const Labels shared = labels_where(left.labels, [&](Label label) { return right.has(label); });
    const Labels batch = labels_where(shared, [&](Label label) { return uses_[label] > 0; });
    const Labels depth = labels_where(shared, [&](Label label) { return uses_[label] == 0; });
    const Labels rows = labels_where(left.labels, [&](Label label) { return !right.has(label); });
    const Labels columns =
        labels_where(right.labels, [&](Label label) { return !left.has(label); });
    const Tensor a = left.grouped({batch, rows, depth});
    const Tensor b = right.grouped({batch, depth, columns});
    if (rows.empty() && columns.empty() && !depth.empty()) {
      // Dot products would leave all but one lane of a matrix product idle.
      const Tensor terms = result_of(kernels_.multiply, {a, b.reshaped(a.shape())});
      return labelled(result_of(kernels_.sum_last_axis, {terms}), batch);
    }
    const Kernel& kernel = depth.empty() ? kernels_.multiply : kernels_.product;
    return labelled(result_of(kernel, {a, b}), batch + rows + columns);
  }

  const ContractionKernels& kernels_;
  std::deque<Factor> waiting_;
  std::array<int64_t, Equation::kLabelCount> uses_{};  // by the output and the waiting factors
  std::array<int64_t, Equation::kLabelCount> sizes_{};
};

class Einsum final : public Op {
 public:
  explicit Einsum(const Operation& operation) : equation_(operation.text("equation")) {}

  Facts infer(InputFacts in) const override {
    const ElementType type = in[0].type;
    require_number(in[0]);
    for (size_t i = 1; i < in.size(); ++i) require_type(in[i], "an operand", {type});
    const auto labelling = equation_.label(ranks_of(in));
    if (!labelling) return {{type}};
    const Dims sizes = label_sizes(in, *labelling);
    Dims dims;
    for (const Label label : labelling->output) dims.push_back(sizes[label]);
    return {{type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    std::vector<int64_t> ranks(in.size());
    for (size_t i = 0; i < in.size(); ++i) ranks[i] = in[i].rank();
    const Equation::Labelling labelling = *equation_.label(ranks);
    const ElementType working_type = size_of(in[0].type()) < 4 ? kInt32 : in[0].type();
    std::deque<Factor> factors;
    for (size_t i = 0; i < in.size(); ++i) {
      if (in[i].size() == 0) {
        std::fill_n(out[0].mutable_data(), out[0].byte_size(), std::byte{0});
        return;
      }
      factors.push_back(Factor::of(converted(in[i], working_type), labelling.inputs[i]));
    }
    const Factor result = Contraction(kernels_, std::move(factors), labelling.output).result();
    Shape permutation;
    for (const Label label : labelling.output)
      if (result.has(label)) permutation.push_back(result.labels.find(label));
    transpose(converted(result.tensor, out[0].type()), permutation, out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const auto labelling = equation_.label(ranks_of(in));
    if (!labelling || in.size() != 2) return in.size() * Op::cost(in, out);
    double cost = 2;
    for (const Dim& size : label_sizes(in, *labelling))
      if (size.is_constant()) cost *= size.constant();
    return cost;
  }

 private:
  static std::vector<int64_t> ranks_of(InputFacts in) {
    std::vector<int64_t> ranks(in.size(), -1);
    for (size_t i = 0; i < in.size(); ++i)
      if (in[i].shape.has_rank()) ranks[i] = in[i].shape.rank();
    return ranks;
  }

  static Dims label_sizes(InputFacts in, const Equation::Labelling& labelling) {
    Dims sizes(Equation::kLabelCount, 1);
    for (size_t i = 0; i < in.size(); ++i) {
      const Labels& labels = labelling.inputs[i];
      const SymbolicShape dims = shape_of_rank(in[i], "an operand", std::ssize(labels));
      for (size_t axis = 0; axis < labels.size(); ++axis) {
        Dim& size = sizes[labels[axis]];
        if (differ(dims[axis], dims[labels.find(labels[axis])]))
          throw ModelError("operand {} {} is not square along its diagonal", i, in[i].shape);
        if (differ(size, dims[axis]) && differ(size, 1) && differ(dims[axis], 1))
          throw ModelError("axis {} of operand {} {} does not match the size {}", axis, i,
                           in[i].shape, size);
        size = broadcast(size, dims[axis]);
      }
    }
    return sizes;
  }

  Equation equation_;
  ContractionKernels kernels_;
};

}  // namespace

void add_einsum_ops(OpTable& table) {
  table.add<Einsum>("Einsum", {.since = 12,
                               .inputs = {1, OpSpec::kMany},
                               .traits = kWidens,
                               .note = "An axis of size 1 broadcasts, as in NumPy."});
}

}  // namespace troupe::core
