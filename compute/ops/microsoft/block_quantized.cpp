// Weights that are codes of a few bits, with a scale and a zero for each block.

#include <bit>

#include "base/numbers.hpp"
#include "base/rounding.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/narrow_packing.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/microsoft/unsupported.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

int checked_code_bits(const Operation& operation) {
  const int64_t bits = operation.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw ModelError("bits is {}, not 2, 4 or 8", bits);
  return bits;
}

int64_t checked_block_size(int64_t size) {
  constexpr int64_t kLeast = 16;
  if (size < kLeast || size > INT32_MAX || !std::has_single_bit(static_cast<uint64_t>(size)))
    throw ModelError("block_size is {}, not a power of two from {} on", size, kLeast);
  return size;
}

// PackQuantized(B, scales, zero_points): some columns of MatMulNBits' matrix, as panels. It has
// that operator's attributes, and those of PackMatrix that choose the columns.
class PackQuantized final : public Op {
 public:
  explicit PackQuantized(const Operation& operation)
      : depth_(operation.integer("K")),
        all_columns_(operation.integer("N")),
        first_(operation.integer("first_column", 0)),
        columns_(operation.integer("columns", all_columns_)),
        matrix_{checked_code_bits(operation), checked_block_size(operation.integer("block_size"))},
        format_(format_for(matrix_.bits, operation.integer("accuracy_level", 0))) {
    if (depth_ < 1 || depth_ > INT32_MAX || all_columns_ < 1 || all_columns_ > INT32_MAX)
      throw ModelError("K is {} and N is {}", depth_, all_columns_);
    if (first_ < 0 || columns_ < 1 || first_ > all_columns_ - columns_)
      throw ModelError("there are no {} columns from {} on", columns_, first_);
    refuse_attributes(operation, {"weight_prepacked"});
    matrix_.blocks = divide_up(depth_, matrix_.block);
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "B", {kUint8});
    require_for_each_column(in[0], "B", matrix_.column_bytes());
    require_float(in[1], "scales");
    require_for_each_column(in[1], "scales", matrix_.blocks);
    require_type(in[2], "zero_points", {kUint8, in[1].type});
    const bool real_zeros = is_float(in[2].type);
    require_for_each_column(in[2], "zero_points",
                            real_zeros ? matrix_.blocks : matrix_.zero_bytes());
    const PanelLayout layout = PanelLayout::of_codes(format_, depth_, matrix_.block, real_zeros);
    return {{layout.type(), layout.shape(columns_)}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor scales = converted(in[1], kFloat32);
    const Tensor real_zeros =
        in.has(2) && is_float(in[2].type()) ? converted(in[2], kFloat32) : Tensor();
    QuantizedColumns matrix = matrix_;
    matrix.codes = in[0].data<uint8_t>();
    matrix.scales = scales.data<float>();
    if (real_zeros)
      matrix.real_zeros = real_zeros.data<float>();
    else if (in.has(2))
      matrix.zeros = in[2].data<uint8_t>();
    pack_columns(matrix, first_, columns_, out[0]);
  }

 private:
  static PanelFormat format_for(int bits, int64_t accuracy_level) {
    constexpr int64_t kAllowsBytes = 4;
    if (bits == 8) return PanelFormat::kByteCodes;
    return accuracy_level == kAllowsBytes ? PanelFormat::kPairedNibbles : PanelFormat::kNibbleCodes;
  }

  // Older files have flat lists.
  void require_for_each_column(const Fact& input, std::string_view name, int64_t count) const {
    if (differ(input.shape.element_count(), all_columns_ * count))
      throw ModelError("{} {} does not have {} elements for each of {} columns", name, input.shape,
                       count, all_columns_);
  }

  int64_t depth_;
  int64_t all_columns_;
  int64_t first_;
  int64_t columns_;
  QuantizedColumns matrix_;
  PanelFormat format_;
};

// JoinCodes(codes): each row of 4- or 8-bit integers as MatMulNBits has it, which is counted from
// the least of their type, in bytes, and padded to a multiple of so many.
class JoinCodes final : public Op {
 public:
  explicit JoinCodes(const Operation& operation) : multiple_(operation.integer("multiple")) {
    if (multiple_ < 1 || multiple_ > INT32_MAX) throw ModelError("multiple is {}", multiple_);
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "codes", {kInt4, kUint4, kInt8, kUint8});
    const SymbolicShape codes = shape_of_rank(in[0], "codes", 2);
    const Dim padded = ceil_div(codes[1], multiple_) * multiple_;
    return {{kUint8, Dims{codes[0], ceil_div(padded, 8 / bits_of(in[0].type))}}};
  }

  void run(Inputs in, Outputs out) const override {
    const int bits = bits_of(in[0].type());
    const int least = in[0].type() == kInt4 || in[0].type() == kInt8 ? -(1 << (bits - 1)) : 0;
    const int64_t length = in[0].dim(1);
    const int64_t bytes = out[0].dim(1);
    parallel_for(in[0].dim(0), length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const uint8_t* const codes = in[0].data<uint8_t>() + row * length;
        uint8_t* const joined = out[0].mutable_data<uint8_t>() + row * bytes;
        std::fill_n(joined, bytes, 0);
        for (int64_t i = 0; i < length; ++i)
          joined[i * bits / 8] |= static_cast<uint8_t>(codes[i] - least) << i * bits % 8;
      }
    });
  }

 private:
  int64_t multiple_;
};

// A rewrite takes the packing out of this, where the weights are constants.
class MatMulNBits final : public Op {
 public:
  explicit MatMulNBits(const Operation& operation)
      : pack_(Operation::own("PackQuantized", operation.attributes)),
        multiply_(Operation::own("Linear", {{"columns", operation.integer("N")}})) {}

  Facts infer(InputFacts in) const override {
    refuse_inputs(in, 4, {"g_idx"});
    require_float_inputs(in, {2});
    return multiply_.infer(Facts{in[0], pack_.infer(Facts{in[1], in[2], in[3]})[0], in[5]});
  }

  void run(Inputs in, Outputs out) const override {
    compute_into(multiply_, {in[0], result_of(pack_, {in[1], in[2], in.value(3)}), in.value(5)},
                 out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    return multiply_.op().cost(in, out);
  }

 private:
  Kernel pack_;
  Kernel multiply_;
};

// Rows of a table whose blocks run along its last axis.
class GatherBlockQuantized final : public Op {
 public:
  explicit GatherBlockQuantized(const Operation& operation)
      : bits_(checked_code_bits(operation)),
        block_(checked_block_size(operation.integer("block_size", kDefaultBlock))) {
    if (normalize_axis(operation.integer("gather_axis", 0), 2) != 0 ||
        normalize_axis(operation.integer("quantize_axis", 1), 2) != 1)
      throw ModelError("only gather_axis 0 with quantize_axis 1 is supported");
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "data", {kUint8, kUint4, kInt4});
    require_indices(in[1], "indices");
    require_float(in[2], "scales");
    require_type(in[3], "zero_points", {in[0].type});
    const SymbolicShape table = shape_of_rank(in[0], "data", 2);
    const int64_t per_element = codes_per_element(in[0].type);
    const Dim blocks = ceil_div(table[1] * per_element, block_);
    require_shape(in[2], "scales", {table[0], blocks});
    require_shape(in[3], "zero_points", {table[0], ceil_div(blocks, per_element)});
    if (!in[1].shape.has_rank()) return {{in[2].type}};
    Dims dims = in[1].shape.dims();
    dims.push_back(table[1] * per_element);
    return {{in[2].type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t rows = in[0].dim(0);
    const int64_t width = out[0].dim(-1);
    Tensor result = Tensor::zeros(kFloat32, out[0].shape());
    parallel_for(in[1].size(), width * kPanelWidth, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index = integer_at(in[1], i);
        if (index >= -rows && index < rows)
          decode_row(in, index < 0 ? index + rows : index,
                     {result.mutable_data<float>() + i * width, static_cast<size_t>(width)});
      }
    });
    convert(result, out[0]);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return estimated_elements(out[0]);
  }

 private:
  static constexpr int64_t kDefaultBlock = 128;

  int64_t codes_per_element(ElementType type) const { return type == kUint8 ? 8 / bits_ : 1; }

  int code_in(const Tensor& table, int64_t row, int64_t index) const {
    const int64_t first = row * table.dim(1);
    if (table.type() == kUint8) return code_at(table.data<uint8_t>() + first, index, bits_);
    return table.data<int8_t>()[first + index];
  }

  void decode_row(Inputs in, int64_t row, std::span<float> to) const {
    const int usual_zero = in[0].type() == kUint8 ? 1 << (bits_ - 1) : 0;
    for (int64_t block = 0; block < in[2].dim(1); ++block) {
      const float scale = number_at(in[2], row * in[2].dim(1) + block);
      const int zero = in.has(3) ? code_in(in[3], row, block) : usual_zero;
      for (int64_t i = block * block_; i < std::min((block + 1) * block_, std::ssize(to)); ++i)
        to[i] = (code_in(in[0], row, i) - zero) * scale;
    }
  }

  int bits_;
  int64_t block_;
};

}  // namespace

void add_block_quantized_ops(OpTable& table) {
  table.add<PackQuantized>("troupe.PackQuantized", {.inputs = {2, 3}, .traits = kMachineLayout});
  table.add<JoinCodes>("troupe.JoinCodes", {.inputs = {1, 1}});
  table.add<MatMulNBits>(
      "com.microsoft.MatMulNBits",
      {.inputs = {3, 6},
       .traits = kWidens,
       .note = "Rounds A to bytes at accuracy_level 4 with 2 or 4 bits; else computes in float32. "
               "Without g_idx and prepacked weights."});
  table.add<GatherBlockQuantized>(
      "com.microsoft.GatherBlockQuantized",
      {.inputs = {3, 4},
       .note =
           "Rows of a matrix of integer codes. ONNX Runtime defines a row out of range as zeros."});
}

}  // namespace troupe::core
