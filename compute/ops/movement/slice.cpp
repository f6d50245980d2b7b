#include <algorithm>

#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

// No axis is as long as this. Exporters write such numbers for "to the end".
constexpr int64_t kBeyondAnyAxis = int64_t{1} << 57;

// An index counted from the start, and not below `least`.
Dim slice_index(const Dim& index, const Dim& size, int64_t least) {
  if (at_most(index, -kBeyondAnyAxis)) return least;
  if (at_most(kBeyondAnyAxis, index)) return size;
  if (index.is_negative()) return max(index + size, least);
  return index.is_nonnegative() ? index : Dim::unknown();
}

Dim first_sliced(const Dim& start, const Dim& size, int64_t step) {
  const Dim index = slice_index(start, size, 0);
  return step > 0 ? index : min(index, size - 1);
}

Dim sliced_size(const Dim& size, const Dim& start, const Dim& end, const Dim& any_step) {
  if (any_step.is(0)) throw ModelError("a step must not be 0");
  if (!any_step.is_constant()) return {};
  const int64_t step = std::clamp(any_step.constant(), -kBeyondAnyAxis, kBeyondAnyAxis);
  const Dim first = first_sliced(start, size, step);
  if (step < 0) return ceil_div(max(first - slice_index(end, size, -1), 0), -step);
  // The last k, in the form that says most.
  if (at_most(kBeyondAnyAxis, end) && start.is_negative() && at_most(-kBeyondAnyAxis + 1, start))
    return ceil_div(min(0 - start, size), step);
  return ceil_div(max(min(slice_index(end, size, 0), size) - first, 0), step);
}

class Slice final : public Op {
 public:
  explicit Slice(const Operation& operation)
      : starts_(operation, "starts", 1),
        ends_(operation, "ends", 2),
        axes_(operation, "axes", 3),
        steps_(operation, "steps", 4) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (!starts_.is_given(in) || !ends_.is_given(in)) throw ModelError("it needs starts and ends");
    const std::optional<Dims> starts = starts_.sizes(in);
    const std::optional<Dims> ends = ends_.sizes(in);
    std::optional<Dims> steps = steps_.sizes(in);
    auto listed_axes = axes_.constants(in);
    if (!x.shape.has_rank()) return {{x.type}};
    if (!starts || !ends || !steps || !listed_axes)
      return {{x.type, SymbolicShape::of_rank(x.shape.rank())}};

    const size_t count = starts->size();
    if (listed_axes->empty()) listed_axes = leading_axes(count);
    if (steps->empty()) steps = Dims(count, 1);
    if (ends->size() != count || listed_axes->size() != count || steps->size() != count)
      throw ModelError("there are {} starts, {} ends, {} axes and {} steps", count, ends->size(),
                       listed_axes->size(), steps->size());
    const Shape axes = distinct_axes(*listed_axes, x.shape.rank());
    Dims dims = x.shape.dims();
    for (size_t i = 0; i < count; ++i)
      dims[axes[i]] = sliced_size(dims[axes[i]], (*starts)[i], (*ends)[i], (*steps)[i]);
    return with_moved_elements(*this, in, {{x.type, dims}});
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const std::vector<int64_t> starts = starts_.values(in);
    const std::vector<int64_t> axes = axes_.values(in);
    const std::vector<int64_t> steps = steps_.values(in);
    Strided source = {0, x.shape().strides()};
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      const int64_t axis = axes.empty() ? i : normalize_axis(axes[i], x.rank());
      const int64_t step = steps.empty() ? 1 : steps[i];
      source.first += first_sliced(starts[i], x.dim(axis), step).constant() * source.strides[axis];
      // A step that is never taken may be of any size.
      if (out[0].dim(axis) > 1) source.strides[axis] *= step;
    }
    copy_strided(x, source, out[0]);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return estimated_elements(out[0]);
  }

 private:
  ListArgument starts_;
  ListArgument ends_;
  ListArgument axes_;
  ListArgument steps_;
};

}  // namespace

void add_slice_ops(OpTable& table) {
  table.add<Slice>("Slice", {.inputs = {1, 5}, .shape_inputs = {1, 2, 3, 4}});
}

}  // namespace troupe::core
