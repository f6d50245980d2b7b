// Packs the quantised matrices of checkpoints. Each input has a row for each packed column.

#include "base/rounding.hpp"
#include "compute/kernels/block_panels.hpp"
#include "compute/kernels/narrow_packing.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "graph/block_format.hpp"

namespace troupe::core {
namespace {

Shape known_matrix(const Fact& weight) {
  const std::optional<Shape> shape = weight.shape.concrete();
  if (!shape || shape->rank() != 2 || shape->element_count() == 0)
    throw ModelError("{} is not a matrix of known size", weight);
  return *shape;
}

// PackBlocks(blocks, exponents), of the BlockFormat that "format" names. Only kSafetensorsMxfp4 has
// the second input.
class PackBlocks final : public Op {
 public:
  explicit PackBlocks(const Operation& operation)
      : format_(BlockFormat::named(operation.text("format"))) {
    if (format_ == nullptr) throw ModelError("there is no format {}", operation.text("format"));
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "blocks", {kUint8});
    const Shape shape = known_matrix(in[0]);
    if (shape[1] % format_->file_bytes != 0 || in.has(1) != (format_->name == kSafetensorsMxfp4))
      throw ModelError("the rows of {} are not {} blocks", in[0], format_->name);
    const int64_t count = shape[1] / format_->file_bytes;
    require_type(in[1], "exponents", {kUint8});
    require_shape(in[1], "exponents", {shape[0], count});
    const PanelLayout layout = PanelLayout::of_blocks(*format_, count * format_->weights);
    return {{layout.type(), layout.shape(shape[0])}};
  }

  void run(Inputs in, Outputs out) const override {
    pack_block_columns(in[0], in.has(1) ? in[1] : Tensor(), out[0]);
  }

 private:
  const BlockFormat* format_;
};

// PackFloat8(values, scales): a row has one scale for each "block" of its values.
class PackFloat8 final : public Op {
 public:
  explicit PackFloat8(const Operation& operation) : block_(operation.integer("block")) {
    if (block_ < 1 || block_ > INT32_MAX) throw ModelError("block is {}", block_);
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "values", {kFloat8E4M3Fn});
    const Shape shape = known_matrix(in[0]);
    require_type(in[1], "scales", {kFloat32});
    require_shape(in[1], "scales", {shape[0], divide_up(shape[1], block_)});
    const PanelLayout layout = PanelLayout::of_float8(shape[1], block_);
    return {{layout.type(), layout.shape(shape[0])}};
  }

  void run(Inputs in, Outputs out) const override {
    pack_float8_columns(in[0], in[1], block_, out[0]);
  }

 private:
  int64_t block_;
};

}  // namespace

void add_packed_blocks_ops(OpTable& table) {
  table.add<PackBlocks>("troupe.PackBlocks", {.inputs = {1, 2}, .traits = kMachineLayout});
  table.add<PackFloat8>("troupe.PackFloat8", {.inputs = {2, 2}, .traits = kMachineLayout});
}

}  // namespace troupe::core
