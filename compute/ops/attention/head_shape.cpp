#include "compute/ops/attention/head_shape.hpp"

#include "base/error.hpp"
#include "compute/kernels/strided.hpp"

namespace troupe::core {

HeadShape HeadShape::of(std::string_view name, const SymbolicShape& shape, int64_t heads) {
  if (!shape.has_rank()) return {};
  if (shape.rank() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  if (shape.rank() != 3) throw ModelError("{} {} has neither 3 nor 4 axes", name, shape);
  if (heads < 1) throw ModelError("{} {} has 3 axes, so it needs a number of heads", name, shape);
  if (shape[2].is_constant() && shape[2].constant() % heads != 0)
    throw ModelError("{} {} does not divide into {} heads", name, shape, heads);
  return {shape[0], heads, shape[1], floor_div(shape[2], heads)};
}

Dim agreed_size(std::string_view what, const Dim& a, const Dim& b) {
  if (differ(a, b)) throw ModelError("the inputs disagree on the {}: {} and {}", what, a, b);
  return better(a, b);
}

void expect_head_groups(const Dim& query_heads, const Dim& key_heads) {
  if (key_heads.is(0) || (query_heads.is_constant() && key_heads.is_constant() &&
                          query_heads.constant() % key_heads.constant() != 0))
    throw ModelError("{} heads of queries cannot share {} heads of keys", query_heads, key_heads);
}

HeadMatrices head_matrices(const Tensor& tensor, int64_t heads) {
  if (tensor.rank() != 3) return {tensor, AxisOrder().of(tensor.shape(), 4)};
  StridedShape layout =
      AxisOrder().of(Shape{tensor.dim(0), tensor.dim(1), heads, tensor.dim(2) / heads}, 4);
  std::swap(layout.sizes[1], layout.sizes[2]);
  std::swap(layout.strides[1], layout.strides[2]);
  return {tensor, layout};
}

HeadMatrices mask_matrices(const Tensor& mask, int64_t keys) {
  const StridedShape layout = AxisOrder().of(mask.shape(), 4);
  if (layout.sizes.back() != 1) return {mask, layout};
  Shape shape = layout.sizes;
  shape[3] = keys;
  return {expanded(mask, shape), AxisOrder().of(shape, 4)};
}

}  // namespace troupe::core
