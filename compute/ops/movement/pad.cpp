// Operators that add or remove a border.

#include <algorithm>

#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

// Grows the filled indices of one axis outwards on one side, from `edge` by `direction`. Each copy
// takes all that is filled so far, which is a whole number of periods.
void fill_border(Tensor& out, int64_t axis, int64_t edge, int64_t direction, int64_t filled,
                 PadMode mode, const Tensor& value) {
  const Shape strides = out.shape().strides();
  int64_t missing = direction < 0 ? edge : out.dim(axis) - 1 - edge;
  if (mode == PadMode::kReflect && filled == 1) mode = PadMode::kEdge;
  while (missing > 0) {
    const auto run_from = [&](int64_t index, int64_t step) {
      Strided run = {index * strides[axis], strides};
      run.strides[axis] *= step;
      return run;
    };
    Shape block = out.shape();
    block[axis] = missing;
    Strided source = run_from(edge, 0);
    if (mode == PadMode::kConstant) {
      source = {0, broadcast_strides({}, out.rank())};
    } else if (mode == PadMode::kReflect) {
      block[axis] = std::min(missing, filled - 1);
      source = run_from(edge - direction, -direction);
    } else if (mode == PadMode::kWrap) {
      block[axis] = std::min(missing, filled);
      source = run_from(edge - direction * (filled - 1), direction);
    }
    copy_strided(block, mode == PadMode::kConstant ? value : out, source, out,
                 run_from(edge + direction, direction));
    edge += direction * block[axis];
    filled += block[axis];
    missing -= block[axis];
  }
}

// Puts the first element of `x` at `before`, which is negative where `x` is cropped.
void pad_tensor(const Tensor& x, const Shape& before, PadMode mode, const Tensor& value,
                Tensor& out) {
  Strided source = {0, x.shape().strides()};
  Strided target = {0, out.shape().strides()};
  Shape kept;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t shift = std::clamp(before[axis], -x.dim(axis), out.dim(axis));
    const int64_t first = std::max<int64_t>(shift, 0);
    kept.push_back(std::min(shift + x.dim(axis), out.dim(axis)) - first);
    source.first += (first - shift) * source.strides[axis];
    target.first += first * target.strides[axis];
  }
  if (kept.element_count() == 0) {
    if (mode != PadMode::kConstant)
      throw ModelError("nothing is left of {} to make a border from", x.shape());
    return expand(value.reshaped({}), out);
  }
  copy_strided(kept, x, source, out, target);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t first = std::max<int64_t>(before[axis], 0);
    fill_border(out, axis, first, -1, kept[axis], mode, value);
    fill_border(out, axis, first + kept[axis] - 1, 1, kept[axis], mode, value);
  }
}

Shape zero_for_each_axis(const Tensor& x) {
  return broadcast_strides({}, x.rank());
}

class Pad final : public Op {
 public:
  explicit Pad(const Operation& operation)
      : mode_(static_cast<PadMode>(
            operation.choice("mode", {"constant", "reflect", "edge", "wrap"}))),
        pads_(operation, "pads", 1),
        axes_(operation, "axes", 3) {
    if (operation.has("value")) value_ = Tensor::scalar(operation.real("value"));
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (!pads_.is_given(in)) throw ModelError("its pads are missing");
    if (in.has(2)) {
      require_one_type(x, in[2]);
      // Some exporters write an empty tensor for no value.
      if (differ(in[2].shape.element_count(), 0)) require_one_element(in[2], "constant_value");
    }
    const std::optional<Dims> pads = pads_.sizes(in);
    auto listed_axes = axes_.constants(in);
    if (!x.shape.has_rank()) return {{x.type}};
    if (!pads || !listed_axes) return {{x.type, SymbolicShape::of_rank(x.shape.rank())}};

    if (!axes_.is_given(in)) listed_axes = leading_axes(x.shape.rank());
    const Shape axes = distinct_axes(*listed_axes, x.shape.rank());
    if (std::ssize(*pads) != 2 * axes.rank())
      throw ModelError("there are {} pads for {} axes", pads->size(), axes.rank());
    Dims dims = x.shape.dims();
    for (int64_t i = 0; i < axes.rank(); ++i)
      dims[axes[i]] = dims[axes[i]] + (*pads)[i] + (*pads)[i + axes.rank()];
    return {{x.type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const std::vector<int64_t> pads = pads_.values(in);
    const std::vector<int64_t> axes = axes_.values(in);
    Shape before = zero_for_each_axis(x);
    for (int64_t i = 0; i < std::ssize(pads) / 2; ++i)
      before[axes.empty() ? i : normalize_axis(axes[i], x.rank())] = pads[i];
    pad_tensor(x, before, mode_, border_value(in), out[0]);
  }

 private:
  Tensor border_value(Inputs in) const {
    if (in.has(2) && in[2].size() > 0) return in[2];
    return value_ ? converted(value_, in[0].type()) : Tensor::zeros(in[0].type(), {});
  }

  PadMode mode_;
  ListArgument pads_;
  ListArgument axes_;
  Tensor value_;
};

class CenterCropPad final : public Op {
 public:
  explicit CenterCropPad(const Operation& operation) : axes_(operation.integers("axes")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const std::optional<Dims> sizes = listed_sizes(in[1], "the shape");
    if (!x.shape.has_rank()) return {{x.type}};
    const int64_t rank = x.shape.rank();
    const Shape axes = distinct_axes(axes_.empty() ? leading_axes(rank) : axes_, rank);
    if (sizes && std::ssize(*sizes) != axes.rank())
      throw ModelError("there are {} sizes for {} axes", sizes->size(), axes.rank());
    Dims dims = x.shape.dims();
    for (int64_t i = 0; i < axes.rank(); ++i) dims[axes[i]] = sizes ? (*sizes)[i] : Dim::unknown();
    return {{x.type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    Shape before;
    for (int64_t axis = 0; axis < x.rank(); ++axis)
      before.push_back((out[0].dim(axis) - x.dim(axis)) / 2);
    pad_tensor(x, before, PadMode::kConstant, Tensor::zeros(x.type(), {}), out[0]);
  }

 private:
  std::vector<int64_t> axes_;
};

}  // namespace

void add_pad_ops(OpTable& table) {
  table.add<Pad>("Pad", {.since = 2,
                         .inputs = {1, 4},
                         .shape_inputs = {1, 3},
                         .note = "Negative pads crop before any border is made."});
  table.add<CenterCropPad>("CenterCropPad", {.since = 18, .inputs = {2, 2}, .shape_inputs = {1}});
}

}  // namespace troupe::core
