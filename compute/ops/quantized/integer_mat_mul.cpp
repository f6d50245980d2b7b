// MatMulInteger and QLinearMatMul. Their forms in the domain troupe take a matrix B from
// troupe.PackBytes, and its size as the attributes "depth" and "columns".

#include <algorithm>

#include "base/numbers.hpp"
#include "base/rounding.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/quantized/affine.hpp"
#include "compute/ops/quantized/byte_operands.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// From [..., depth, columns] to [all their panels, line, byte].
void pack_byte_matrices(const Tensor& matrices, Tensor& packed) {
  const int64_t depth = matrices.dim(-2);
  const int64_t columns = matrices.dim(-1);
  const int64_t panels = byte_panel_count(columns);
  const int64_t panel_bytes = packed.dim(1) * kBytesInLine;
  parallel_for(packed.dim(0), panel_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % panels * kBytePanelWidth;
      pack_byte_panel(matrices.data<uint8_t>() + i / panels * depth * columns + column, columns,
                      depth, std::min(kBytePanelWidth, columns - column),
                      right_flip(matrices.type()),
                      packed.mutable_data<uint8_t>() + i * panel_bytes);
    }
  });
}

class PackBytes final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    require_type(in[0], "the matrix", {kInt8, kUint8});
    const SymbolicShape& sizes = in[0].shape;
    if (!sizes.has_rank() || sizes.rank() < 2) throw ModelError("{} holds no matrices", sizes);
    // It keeps its type, which says whether its zero point has to move.
    return {
        {in[0].type, packed_bytes_dims(sizes.product(0, sizes.rank() - 2), sizes[-2], sizes[-1])}};
  }

  void run(Inputs in, Outputs out) const override { pack_byte_matrices(in[0], out[0]); }
};

// The matrix of an operand that a matrix of the output reads.
int64_t broadcast_matrix(const Shape& operand, const Shape& output, int64_t index) {
  int64_t matrix = 0;
  int64_t stride = 1;
  for (int64_t back = 3; back <= operand.rank(); ++back) {
    const int64_t size = operand[operand.rank() - back];
    matrix += index % size * stride;
    stride *= size;
    index /= output[output.rank() - back];
  }
  return matrix;
}

// Multiplies a block whose output begins at that row, counted through all matrices, and column.
using MultiplyBlock = FunctionRef<void(const BytePanelProduct&, int64_t, int64_t)>;

// `packed` holds matrices of the shape `right`. Every shape has at least two axes.
void for_each_byte_block(const Tensor& a, const Tensor& a_zero, const Shape& right,
                         const Tensor& packed, const Tensor& b_zero, const Shape& output,
                         MultiplyBlock multiply) {
  // A block of rows stays in the cache while the panels pass.
  constexpr int64_t kBlockRows = 132;
  const ByteRows left(a, a_zero);
  Shape one_for_each_column = right;
  one_for_each_column[right.rank() - 2] = 1;
  const Tensor right_zeros =
      flipped_zeros(b_zero, packed.type(), right_flip(packed.type()), one_for_each_column);
  const int64_t columns = right.back();
  const int64_t rows =
      right.rank() == 2 ? output.element_count() / columns : output[output.rank() - 2];
  const int64_t panels = byte_panel_count(columns);
  const int64_t blocks = divide_up(rows, kBlockRows);
  const int64_t matrices = output.element_count() / (rows * columns);
  const double cost_each =
      byte_product_effort(std::min(rows, kBlockRows), a.dim(-1), kBytePanelWidth);
  const bool has_right_zeros =
      std::ranges::count(right_zeros.elements<int32_t>(), 0) < right_zeros.size();
  const int64_t panel_bytes = packed.dim(1) * kBytesInLine;
  parallel_for(matrices * blocks * panels, cost_each, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t panel = task % panels;
      const int64_t column = panel * kBytePanelWidth;
      const int64_t row = task / panels % blocks * kBlockRows;
      const int64_t matrix = task / panels / blocks;
      const int64_t of_a = broadcast_matrix(a.shape(), output, matrix);
      const int64_t of_b = broadcast_matrix(right, output, matrix);
      BytePanelProduct product = left.product(of_a * rows + row, std::min(kBlockRows, rows - row));
      product.columns = std::min(kBytePanelWidth, columns - column);
      product.panel = packed.data<uint8_t>() + (of_b * panels + panel) * panel_bytes;
      if (panel + 1 < panels) product.next_panel = product.panel + panel_bytes;
      if (has_right_zeros)
        product.right_zeros = right_zeros.data<int32_t>() + of_b * columns + column;
      multiply(product, matrix * rows + row, column);
    }
  });
}

// A scale or zero point of A, in the shape that broadcasts to it.
Tensor by_rows(const Tensor& parameter) {
  if (!parameter) return {};
  if (parameter.size() == 1) return parameter.reshaped({});
  return parameter.rank() == 1 ? parameter.reshaped({parameter.size(), 1}) : parameter;
}

Tensor by_columns(const Tensor& parameter) {
  return parameter && parameter.size() == 1 ? parameter.reshaped({}) : parameter;
}

class IntegerMatMul final : public Op {
 public:
  IntegerMatMul(const Operation& operation, QuantizedInputs places) : at_(places) {
    if (operation.domain != kTroupeDomain) return;
    packed_ = Shape{operation.integer("depth"), operation.integer("columns")};
    packed_->element_count();
  }

  Facts infer(InputFacts in) const override {
    const Fact& a = in[0];
    const Fact& b = in[at_.b];
    const SymbolicShape right = packed_ ? SymbolicShape(*packed_) : b.shape;
    if (packed_) require_shape(b, "packed B", packed_bytes_dims(1, right[0], right[1]));
    check_operand(in, 0, at_.a_zero, a.shape, -1);
    check_operand(in, at_.b, at_.b_zero, right, -2);
    const SymbolicShape shape = product_.infer({{kFloat32, a.shape}, {kFloat32, right}})[0].shape;
    if (!at_.requantizes()) return {{kInt32, shape}};
    check_operand(in, at_.y_zero, at_.y_zero, SymbolicShape::scalar(), 0);
    return {{in[at_.y_zero].type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    // Vectors become matrices, and the output gets back the axes that they lost.
    const Tensor a = in[0].rank() == 1 ? in[0].reshaped({1, in[0].size()}) : in[0];
    const Tensor& given = in[at_.b];
    const Tensor b = given.rank() == 1 ? given.reshaped({given.size(), 1}) : given;
    const Shape right = packed_.value_or(b.shape());
    Shape shape(std::span(out[0].shape().begin(), std::max(a.rank(), right.rank()) - 2));
    shape.push_back(a.dim(-2));
    shape.push_back(right.back());

    const Tensor a_zero = by_rows(in[at_.a_zero]);
    const Tensor b_zero = by_columns(in[at_.b_zero]);
    const auto for_each_block = [&](MultiplyBlock multiply) {
      for_each_byte_block(a, a_zero, right, packed_ ? b : packed(b), b_zero, shape, multiply);
    };
    const bool may_overflow = at_.requantizes() && !packed_ && a.dim(-1) > kDeepestExactByteProduct;
    Tensor sums;
    if (is_float(a.type()) || is_float(b.type()) || may_overflow) {
      sums = result_of(product_, {minus_zero_point(a, a_zero), minus_zero_point(b, b_zero)});
    } else if (requantizes_by_columns(in, shape.back())) {
      return multiply_to_bytes(in, for_each_block, shape.back(), out[0]);
    } else {
      sums =
          at_.requantizes() ? Tensor(kInt32, shape) : Tensor(kInt32, shape, out[0].data(), nullptr);
      for_each_block([&](const BytePanelProduct& product, int64_t row, int64_t column) {
        multiply_bytes(product, sums.mutable_data<int32_t>() + row * shape.back() + column,
                       shape.back());
      });
    }
    if (at_.requantizes())
      requantize(sums, by_rows(in[at_.a_zero - 1]), by_columns(in[at_.b_zero - 1]),
                 {in[at_.y_zero - 1], in[at_.y_zero]}, out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const SymbolicShape& a = in[0].shape;
    const double depth = a.has_rank() && a[-1].is_constant() ? a[-1].constant() : 1;
    // Bytes multiply about twice as fast as floats.
    return depth * estimated_elements(out[0]);
  }

 private:
  bool requantizes_by_columns(Inputs in, int64_t columns) const {
    if (!at_.requantizes() || !is_integer(in[at_.y_zero].type())) return false;
    const Tensor& b_scale = in[at_.b_zero - 1];
    return in[at_.a_zero - 1].size() == 1 &&
           (b_scale.size() == 1 || (b_scale.size() == columns && b_scale.dim(-1) == columns));
  }

  void multiply_to_bytes(Inputs in, FunctionRef<void(MultiplyBlock)> for_each_block,
                         int64_t columns, Tensor& y) const {
    const auto a_scale = static_cast<float>(to_number(in[at_.a_zero - 1]));
    const auto y_scale = static_cast<float>(to_number(in[at_.y_zero - 1]));
    const Tensor b_scales = converted(in[at_.b_zero - 1], kFloat32);
    std::vector<float> factors(columns);
    for (int64_t i = 0; i < columns; ++i)
      factors[i] = a_scale * b_scales.data<float>()[b_scales.size() == 1 ? 0 : i] / y_scale;
    const std::vector<float> shifts(columns);
    const auto zero = static_cast<int32_t>(to_integer(in[at_.y_zero]));
    const Requantization how = {.factors = factors.data(),
                                .shifts = shifts.data(),
                                .type = y.type(),
                                .zero = zero,
                                .bounds = byte_bounds(y.type(), zero),
                                .out = y.mutable_data(),
                                .out_stride = columns};
    for_each_block([&](const BytePanelProduct& product, int64_t row, int64_t column) {
      multiply_bytes(product, how.from(row, column));
    });
  }

  static Tensor packed(const Tensor& b) {
    const int64_t panels = b.shape().product(0, b.rank() - 2) * byte_panel_count(b.dim(-1));
    Tensor bytes(b.type(), {panels, byte_panel_lines(b.dim(-2)), kBytesInLine});
    pack_byte_matrices(b, bytes);
    return bytes;
  }

  void check_operand(InputFacts in, size_t operand, size_t zero, const SymbolicShape& shape,
                     int64_t depth_axis) const {
    const ElementType type = in[operand].type;
    const bool is_float8 = is_float(type) && bits_of(type) == 8;
    if (!is_float8 || !at_.requantizes() || packed_)
      require_type(in[operand], "an operand", {kInt8, kUint8});
    require_type(in[zero], "a zero point", {type});
    check_parameter(in[zero], shape, depth_axis);
    if (!at_.requantizes()) return;
    require_float(in[zero - 1], "a scale");
    check_parameter(in[zero - 1], shape, depth_axis);
  }

  // A scale or zero point may vary along every axis but the one that is summed over.
  static void check_parameter(const Fact& parameter, const SymbolicShape& operand,
                              int64_t depth_axis) {
    if (!differ(parameter.shape.element_count(), 1) || !operand.has_rank()) return;
    Dims given = parameter.shape.dims();
    if (given.size() == 1 && depth_axis == -1) given.emplace_back(1);
    Dims varying = operand.dims();
    if (!varying.empty()) varying[std::max<int64_t>(operand.rank() + depth_axis, 0)] = 1;
    if (!may_broadcast_to(given, varying))
      throw ModelError("a scale or zero point {} does not fit its operand {}", parameter.shape,
                       operand);
  }

  QuantizedInputs at_;
  std::optional<Shape> packed_;  // B's own shape
  Kernel product_{Operation{"MatMul"}};
};

}  // namespace

void add_integer_mat_mul_ops(OpTable& table) {
  const auto add = [&](const std::string& name, OpSpec::Range inputs, QuantizedInputs at) {
    table.add<IntegerMatMul>(name, {.since = 10, .inputs = inputs}, at);
    table.add<IntegerMatMul>("troupe.Packed" + name, {.inputs = inputs}, at);
  };
  add("MatMulInteger", {2, 4}, kIntegerInputs);
  add("QLinearMatMul", {8, 8}, kQLinearInputs);
  table.add<PackBytes>("troupe.PackBytes", {});
}

}  // namespace troupe::core
