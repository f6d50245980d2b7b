#include "compute/ops/matrix/packed_matrix.hpp"

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/block_panels.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/narrow_packing.hpp"
#include "compute/kernels/narrow_panels.hpp"
#include "compute/op_table.hpp"
#include "compute/parallel.hpp"
#include "graph/block_format.hpp"

namespace troupe::core {

void expect_packable(const Fact& fact) {
  if (!is_float(fact.type) || fact.type == kFloat64) refuse_type(fact.type);
}

int64_t checked_columns(int64_t columns) {
  if (columns < 1) throw ModelError("a packed matrix cannot have {} columns", columns);
  return columns;
}

Dim depth_of_packed(const Fact& packed, int64_t columns) {
  const std::optional<Shape> shape = packed.shape.concrete();
  if (!shape) return Dim::unknown();
  const std::optional<PanelLayout> layout = PanelLayout::of(packed.type, *shape);
  if (!layout || (*shape)[0] != panel_count(columns))
    throw ModelError("{} is not a packed matrix of {} columns", packed, columns);
  return layout->depth;
}

Product packed_product(const float* x, int64_t rows, int64_t depth, const Tensor& packed,
                       int64_t columns, float* out) {
  const bool is_narrow = packed.type() != kFloat32;
  return {.rows = rows,
          .depth = depth,
          .columns = columns,
          .left = {x, depth},
          .packed_right = is_narrow ? nullptr : packed.data<float>(),
          .narrow_right = is_narrow ? PackedPanels::of(packed) : PackedPanels(),
          .out = out,
          .out_stride = columns};
}

namespace {

// Some columns of a matrix, or of its transpose, as panels. A 16-bit matrix stays so. The
// attribute "compression" names a BlockFormat, or is "bf16" for 16 bits. A matrix that is in
// bfloat16 already was made for activations that are too, so that lets its products round them.
class PackMatrix final : public Op {
 public:
  explicit PackMatrix(const Operation& operation)
      : transposes_(operation.flag("transposed")),
        first_(operation.integer("first_column", 0)),
        columns_(checked_columns(operation.integer("columns"))),
        compression_(operation.text("compression", "")) {
    operation.choice("compression", {"", "bf16", "Q8_0", "Q6_K", "Q5_0", "IQ4_XS", "IQ4_NL"});
  }

  Facts infer(InputFacts in) const override {
    expect_packable(in[0]);
    const SymbolicShape& shape = in[0].shape;
    if (!shape.concrete()) throw ModelError("{} is not a weight of known size", in[0]);
    const Dim after_first = shape[transposes_ ? 0 : 1] - first_;
    if (shape.rank() != 2 || first_ < 0 || after_first.is_negative() ||
        (after_first - columns_).is_negative())
      throw ModelError("{} has no {} columns from {} on", in[0], columns_, first_);
    const PanelLayout layout = layout_for(in[0].type, shape[transposes_ ? 1 : 0].constant());
    return {{layout.type(), layout.shape(columns_)}};
  }

  void run(Inputs in, Outputs out) const override {
    pack_columns(in[0], transposes_, first_, columns_, out[0]);
  }

 private:
  PanelLayout layout_for(ElementType type, int64_t depth) const {
    if (const BlockFormat* format = BlockFormat::named(compression_)) {
      if (depth == 0 || depth % format->weights != 0)
        throw ModelError("a depth of {} is no whole number of {} blocks", depth, format->name);
      return PanelLayout::of_blocks(*format, depth);
    }
    if (compression_.empty() || type == kFloat16) return PanelLayout::of_floats(type, depth);
    return type == kBfloat16 ? PanelLayout::of_pairs(depth)
                             : PanelLayout::of_floats(kBfloat16, depth);
  }

  bool transposes_;
  int64_t first_;
  int64_t columns_;
  std::string compression_;
};

void read_column(const PackedPanels& table, int64_t column, float* to) {
  if (table.layout.block_format != nullptr) return read_block_column(table, column, to);
  const int64_t depth = table.layout.depth;
  const int64_t lane = column % kPanelWidth;
  const auto* panel = reinterpret_cast<const float*>(table.panel_of(column));
  Tensor widened;
  if (table.layout.format != PanelFormat::kFloats) {
    widened = Tensor(kFloat32, {depth, kPanelWidth});
    widen_panels(table, 0, depth, column - lane, kPanelWidth, widened.mutable_data<float>());
    panel = widened.data<float>();
  }
  for (int64_t step = 0; step < depth; ++step) to[step] = panel[step * kPanelWidth + lane];
}

// GatherColumns(packed, indices): Gather from the table whose transpose was packed.
class GatherColumns final : public Op {
 public:
  explicit GatherColumns(const Operation& operation)
      : columns_(checked_columns(operation.integer("columns"))) {}

  Facts infer(InputFacts in) const override {
    const Dim depth = depth_of_packed(in[0], columns_);
    if (in[1].type != kInt64 && in[1].type != kInt32) refuse_type(in[1].type);
    if (!in[1].shape.has_rank()) return {{kFloat32}};
    Dims dims = in[1].shape.dims();
    dims.push_back(depth);
    return {{kFloat32, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const PackedPanels table = PackedPanels::of(in[0]);
    const int64_t depth = table.layout.depth;
    parallel_for(in[1].size(), depth * kPanelWidth, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index = integer_at(in[1], i);
        if (index < -columns_ || index >= columns_)
          throw InputError("index {} is out of range for an axis of size {}", index, columns_);
        read_column(table, index < 0 ? index + columns_ : index,
                    out[0].mutable_data<float>() + i * depth);
      }
    });
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return estimated_elements(out[0]);
  }

 private:
  int64_t columns_;
};

}  // namespace

void add_packed_matrix_ops(OpTable& table) {
  table.add<PackMatrix>("troupe.PackMatrix", {.traits = kMachineLayout | kReadsUnaligned});
  table.add<GatherColumns>("troupe.GatherColumns", {.inputs = {2, 2}});
}

}  // namespace troupe::core
