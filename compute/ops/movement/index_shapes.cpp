#include "compute/ops/movement/index_shapes.hpp"

#include "compute/ops/checks.hpp"

namespace troupe::core {

SymbolicShape picked_elements_shape(const Fact& data, const Fact& indices, int64_t axis) {
  require_indices(indices, "indices");
  if (!data.shape.has_rank()) return indices.shape;
  const int64_t rank = data.shape.rank();
  const int64_t indexed = normalize_axis(axis, rank);
  require_rank(indices, "indices", rank);
  if (!indices.shape.has_rank()) return SymbolicShape::of_rank(rank);
  for (int64_t k = 0; k < rank; ++k)
    if (k != indexed && at_most(data.shape[k] + 1, indices.shape[k]))
      throw ModelError("indices {} reach beyond data {} on axis {}", indices.shape, data.shape, k);
  return indices.shape;
}

SymbolicShape picked_blocks_shape(const Fact& data, const Fact& indices, int64_t batch_axes) {
  require_indices(indices, "indices");
  if (!indices.shape.has_rank()) return {};
  if (indices.shape.rank() <= batch_axes)
    throw ModelError("indices {} need more than {} axes", indices.shape, batch_axes);
  if (!data.shape.has_rank() || !indices.shape[-1].is_constant()) return {};
  const int64_t coordinates = indices.shape[-1].constant();
  if (coordinates > data.shape.rank() - batch_axes)
    throw ModelError("indices {} name more axes than data {} has", indices.shape, data.shape);

  Dims dims = indices.shape.dims();
  dims.pop_back();
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    if (differ(dims[axis], data.shape[axis]))
      throw ModelError("indices {} and data {} differ on axis {}", indices.shape, data.shape, axis);
    dims[axis] = better(dims[axis], data.shape[axis]);
  }
  dims.insert(dims.end(), data.shape.dims().begin() + batch_axes + coordinates,
              data.shape.dims().end());
  return dims;
}

}  // namespace troupe::core
