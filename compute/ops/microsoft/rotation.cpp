#include "compute/ops/microsoft/rotation.hpp"

#include <algorithm>

#include "compute/kernels/convert.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"

namespace troupe::core {
namespace {

class RotaryEmbeddingFromTables final : public Op {
 public:
  explicit RotaryEmbeddingFromTables(const Operation& operation)
      : heads_(operation.integer("num_heads", 0)),
        rotated_(operation.integer("rotary_embedding_dim", 0)),
        rotation_(operation.flag("interleaved")) {
    if (heads_ < 0 || rotated_ < 0 || (rotated_ > 0 && heads_ == 0))
      throw ModelError("num_heads {} and rotary_embedding_dim {} do not fit", heads_, rotated_);
    if (operation.flag("is_packed_batching") || operation.real("scale", 1) != 1)
      throw ModelError("is_packed_batching and scale are not supported");
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {2, 3});
    require_type(in[1], "position_ids", {kInt64});
    const HeadShape x = HeadShape::of("input", in[0].shape, std::max<int64_t>(heads_, 1));
    const Dim rotated = 2 * Rotation::checked_pairs(in[2], in[3], x.size);
    if (heads_ == 0 && in[0].shape.has_rank() && in[0].shape.rank() == 3) {
      if (rotated.is_constant()) expect_head_groups(x.size, rotated);
    } else {
      agreed_size("rotated size", rotated, rotated_ == 0 ? x.size : rotated_);
    }
    if (differ(in[1].shape.element_count(), 1))
      require_shape(in[1], "position_ids", {x.batch, x.length});
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    int64_t head_size = x.dim(-1);
    if (x.rank() == 3) head_size = heads_ == 0 ? 2 * in[2].dim(1) : head_size / heads_;
    const auto angles = Rotation::angles_at(in[1], x.dim(0), x.dim(-2), in[2], in[3]);
    convert(rotation_.applied(x, head_size, angles), out[0]);
  }

 private:
  int64_t heads_;
  int64_t rotated_;
  Rotation rotation_;
};

}  // namespace

Rotation::Rotation(bool interleaved)
    : kernel_({"RotaryEmbedding", {{"interleaved", static_cast<int64_t>(interleaved)}}}) {}

Dim Rotation::checked_pairs(const Fact& cosines, const Fact& sines, const Dim& head_size) {
  const SymbolicShape shape = shape_of_rank(cosines, "cos_cache", 2);
  require_shape(sines, "sin_cache", shape.dims());
  if (shape[1].is(0) || (floor_div(head_size, 2) - shape[1]).is_negative())
    throw ModelError("cos_cache {} does not fit heads of size {}", shape, head_size);
  return shape[1];
}

Rotation::TokenAngles Rotation::angles_at(const Tensor& positions, int64_t batch, int64_t length,
                                          const Tensor& cosines, const Tensor& sines) {
  const int64_t pairs = cosines.dim(1);
  TokenAngles angles = {Tensor(cosines.type(), {batch, length, pairs}),
                        Tensor(sines.type(), {batch, length, pairs})};
  const bool counts_on = positions.size() == 1;
  for (int64_t token = 0; token < batch * length; ++token) {
    const int64_t given = positions.data<int64_t>()[counts_on ? 0 : token];
    const int64_t later = counts_on ? token % length : 0;
    if (given < 0 || given >= cosines.dim(0) - later)
      throw InputError("position {} is out of range for a cache of {}",
                       given < 0 ? given : given + later, cosines.dim(0));
    copy_elements(cosines, (given + later) * pairs, angles.cosines, token * pairs, pairs);
    copy_elements(sines, (given + later) * pairs, angles.sines, token * pairs, pairs);
  }
  return {converted(angles.cosines, kFloat32), converted(angles.sines, kFloat32)};
}

Tensor Rotation::applied(const Tensor& x, int64_t head_size, const TokenAngles& angles) const {
  Shape shape = x.shape();
  Shape angle_shape = angles.cosines.shape();
  if (x.rank() == 3) {
    // With each token as an item of the batch, the heads need no attribute.
    shape = {x.dim(0) * x.dim(1), x.dim(2) / head_size, 1, head_size};
    angle_shape = {shape[0], 1, angle_shape[2]};
  }
  Tensor result(kFloat32, shape);
  compute_into(kernel_,
               {converted(x, kFloat32).reshaped(shape), angles.cosines.reshaped(angle_shape),
                angles.sines.reshaped(angle_shape)},
               result);
  return result.reshaped(x.shape());
}

void add_rotation_ops(OpTable& table) {
  table.add<RotaryEmbeddingFromTables>(
      "com.microsoft.RotaryEmbedding",
      {.inputs = {4, 4}, .note = "Without is_packed_batching and scale."});
}

}  // namespace troupe::core
