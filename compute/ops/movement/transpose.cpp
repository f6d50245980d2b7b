// Operators that reorder axes.

#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

class Transpose final : public Op {
 public:
  explicit Transpose(const Operation& operation) {
    const std::vector<int64_t> axes = operation.integers("perm");
    if (!axes.empty()) permutation_ = distinct_axes(axes, std::ssize(axes));
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (permutation_) require_rank(x, "the input", permutation_->rank());
    if (!x.shape.has_rank())
      return {{x.type, permutation_ ? SymbolicShape::of_rank(permutation_->rank()) : x.shape}};
    Dims dims;
    for (int64_t axis : permutation(x.shape.rank())) dims.push_back(x.shape[axis]);
    return with_moved_elements(*this, in, {{x.type, dims}});
  }

  void run(Inputs in, Outputs out) const override {
    transpose(in[0], permutation(in[0].rank()), out[0]);
  }

 private:
  Shape permutation(int64_t rank) const {
    if (permutation_) return *permutation_;
    Shape reversed;
    for (int64_t axis = rank - 1; axis >= 0; --axis) reversed.push_back(axis);
    return reversed;
  }

  std::optional<Shape> permutation_;
};

// What DepthToSpace and SpaceToDepth share: square blocks of pixels trade places with channels.
class BlockShuffle : public Op {
 protected:
  explicit BlockShuffle(const Operation& operation)
      : block_(operation.integer("blocksize")),
        channels_lead_(operation.choice("mode", {"DCR", "CRD"}) == 1) {
    if (block_ < 1 || block_ > INT32_MAX) throw ModelError("blocksize cannot be {}", block_);
  }

  static Dims image_dims(const Fact& x) {
    require_rank(x, "the input", 4);
    return x.shape.has_rank() ? x.shape.dims() : Dims(4);
  }

  static Dim share(const Dim& size, int64_t parts) {
    if (size.is_constant() && size.constant() % parts != 0)
      throw ModelError("the size {} does not divide by {}", size, parts);
    return floor_div(size, parts);
  }

  int64_t block_;
  bool channels_lead_;
};

class DepthToSpace final : public BlockShuffle {
 public:
  explicit DepthToSpace(const Operation& operation) : BlockShuffle(operation) {}

  Facts infer(InputFacts in) const override {
    const Dims x = image_dims(in[0]);
    return {{in[0].type, Dims{x[0], share(x[1], block_ * block_), x[2] * block_, x[3] * block_}}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const int64_t channels = out[0].dim(1);
    if (channels_lead_)
      transpose(x.reshaped({x.dim(0), channels, block_, block_, x.dim(2), x.dim(3)}),
                {0, 1, 4, 2, 5, 3}, out[0]);
    else
      transpose(x.reshaped({x.dim(0), block_, block_, channels, x.dim(2), x.dim(3)}),
                {0, 3, 4, 1, 5, 2}, out[0]);
  }
};

class SpaceToDepth final : public BlockShuffle {
 public:
  explicit SpaceToDepth(const Operation& operation) : BlockShuffle(operation) {}

  Facts infer(InputFacts in) const override {
    const Dims x = image_dims(in[0]);
    return {{in[0].type,
             Dims{x[0], x[1] * (block_ * block_), share(x[2], block_), share(x[3], block_)}}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    transpose(x.reshaped({x.dim(0), x.dim(1), out[0].dim(2), block_, out[0].dim(3), block_}),
              channels_lead_ ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4}, out[0]);
  }
};

}  // namespace

void add_transpose_ops(OpTable& table) {
  table.add<Transpose>("Transpose", {});
  table.add<DepthToSpace>("DepthToSpace", {});
  table.add<SpaceToDepth>("SpaceToDepth", {});
}

}  // namespace troupe::core
