// Operators that make a tensor from a few numbers.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class ConstantOfShape final : public Op {
 public:
  explicit ConstantOfShape(const Operation& operation)
      : value_(operation.has("value") ? operation.tensor("value") : Tensor::scalar(0.0F)) {
    if (value_.size() != 1) throw ModelError("its value must be one element, not {}", value_);
    value_ = value_.aligned().reshaped({});
  }

  Facts infer(InputFacts in) const override {
    const std::optional<Dims> dims = listed_sizes(in[0], "the shape");
    if (!dims) return {{value_.type()}};
    return {{value_.type(), *dims}};
  }

  void run(Inputs, Outputs out) const override { expand(value_, out[0]); }

 private:
  Tensor value_;
};

class Range final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const ElementType type = in[0].type;
    if (!is_float(type) && type != kInt16 && type != kInt32 && type != kInt64) refuse_type(type);
    for (size_t i = 0; i < in.size(); ++i) {
      require_one_type(in[0], in[i]);
      require_one_element(in[i], "each of start, limit and delta");
    }
    if (in[2].value && to_number(in[2].value) == 0) throw ModelError("delta must not be 0");
    return {{type, Dims{is_float(type) ? real_count(in) : whole_count(in)}}};
  }

  void run(Inputs in, Outputs out) const override {
    with_type<float, double, int16_t, int32_t, int64_t>(out[0].type(), [&]<class T>() {
      using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
      const Wide start = *in[0].data<T>();
      const Wide delta = *in[2].data<T>();
      int64_t step = 0;
      for (T& element : out[0].mutable_elements<T>()) element = start + step++ * delta;
    });
  }

 private:
  static Dim real_count(InputFacts in) {
    if (!in[0].value || !in[1].value || !in[2].value) return {};
    const double steps = (to_number(in[1].value) - to_number(in[0].value)) / to_number(in[2].value);
    if (std::isnan(steps)) throw ModelError("the number of its elements is NaN");
    return std::max<int64_t>(arithmetic::truncate<int64_t>(std::ceil(steps)), 0);
  }

  static Dim whole_count(InputFacts in) {
    const Dim backwards = only_element(in[0]) - only_element(in[1]);
    const Dim delta = only_element(in[2]);
    if (delta.is_negative()) return max(ceil_div(backwards, 0 - delta), 0);
    if (delta.is_constant() && backwards.is_constant())
      return max(0 - floor_div(backwards, delta), 0);
    return delta.is_nonnegative() ? max(ceil_div(0 - backwards, delta), 0) : Dim::unknown();
  }
};

class EyeLike final : public Op {
 public:
  explicit EyeLike(const Operation& operation)
      : type_(operation.has("dtype") ? element_type_numbered(operation.integer("dtype"))
                                     : kUndefined),
        diagonal_(operation.integer("k", 0)) {}

  Facts infer(InputFacts in) const override {
    require_rank(in[0], "the input", 2);
    const ElementType type = type_ == kUndefined ? in[0].type : type_;
    if (!is_float(type) && !is_integer(type) && type != kBool) refuse_type(type);
    return {{type, in[0].shape.has_rank() ? in[0].shape : SymbolicShape::of_rank(2)}};
  }

  void run(Inputs, Outputs out) const override {
    Tensor& eye = out[0];
    const int64_t columns = eye.dim(1);
    const int64_t diagonal = std::clamp(diagonal_, -eye.dim(0), columns);
    expand(converted(Tensor::scalar(0), eye.type()), eye);
    for (int64_t row = 0; row < eye.dim(0); ++row)
      if (row + diagonal >= 0 && row + diagonal < columns)
        set_number(eye, row * columns + row + diagonal, 1);
  }

 private:
  ElementType type_;
  int64_t diagonal_;
};

class OneHot final : public Op {
 public:
  explicit OneHot(const Operation& operation)
      : axis_(operation.integer("axis", -1)),
        counts_from_end_(operation.version >= kNegativeIndicesOpset) {}

  Facts infer(InputFacts in) const override {
    const Fact& depth = in[1];
    for (ElementType type : {in[0].type, depth.type})
      if (!is_float(type) && !is_integer(type)) refuse_type(type);
    require_one_element(depth, "depth");
    if (differ(in[2].shape.element_count(), 2))
      throw ModelError("values must have two elements, not the shape {}", in[2].shape);
    if (!in[0].shape.has_rank()) return {{in[2].type}};

    Dims dims = in[0].shape.dims();
    dims.insert(dims.begin() + normalize_axis(axis_, std::ssize(dims) + 1), only_element(depth));
    return {{in[2].type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    Tensor& result = out[0];
    const int64_t axis = normalize_axis(axis_, result.rank());
    const int64_t depth = result.dim(axis);
    const int64_t inner = result.shape().product(axis + 1, result.rank());
    const Tensor indices = converted(in[0], kInt64);
    expand(in[2].view(0, {}), result);
    for (int64_t i = 0; i < indices.size(); ++i) {
      int64_t index = indices.data<int64_t>()[i];
      if (index < 0 && counts_from_end_) index += depth;
      if (index >= 0 && index < depth)
        copy_elements(in[2], 1, result, (i / inner * depth + index) * inner + i % inner, 1);
    }
  }

 private:
  static constexpr int kNegativeIndicesOpset = 11;

  int64_t axis_;
  bool counts_from_end_;
};

}  // namespace

void add_generator_ops(OpTable& table) {
  table.add<ConstantOfShape>("ConstantOfShape", {.since = 9, .shape_inputs = {0}});
  table.add<Range>("Range",
                   {.since = 11, .inputs = {3, 3}, .traits = kWidens, .shape_inputs = {0, 1, 2}});
  table.add<EyeLike>("EyeLike", {.since = 9, .traits = kReadsUnaligned});
  table.add<OneHot>("OneHot", {.since = 9, .inputs = {3, 3}, .shape_inputs = {1}});
}

}  // namespace troupe::core
