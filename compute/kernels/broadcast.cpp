#include "compute/kernels/broadcast.hpp"

#include "compute/kernels/walk.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

Walk broadcast_walk(const Shape& shape, std::span<const Tensor* const> in) {
  std::array<Shape, Walk::kMostArrays> strides;
  for (size_t k = 0; k < in.size(); ++k)
    strides.at(k) = broadcast_strides(in[k]->shape(), shape.rank());
  Walk walk;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    Walk::Axis loop = {shape[axis], {}};
    for (size_t k = 0; k < in.size(); ++k) loop.strides[k] = strides[k][axis];
    walk.add(loop);
  }
  return walk;
}

}  // namespace

void map_rows(Tensor& out, std::span<const Tensor* const> in, double cost_each, RowCallback row) {
  if (out.size() == 0) return;
  const Walk walk = broadcast_walk(out.shape(), in);
  const Walk::Offsets& steps = walk.innermost().strides;
  const size_t out_width = size_of(out.type());
  Walk::Offsets widths;
  for (size_t k = 0; k < in.size(); ++k) widths[k] = size_of(in[k]->type());

  walk.visit_in_parallel(cost_each, [&](const Walk::Offsets& offsets, int64_t at, int64_t count) {
    Operand operands[Walk::kMostArrays];
    for (size_t k = 0; k < in.size(); ++k)
      operands[k] = {in[k]->data() + offsets[k] * widths[k], steps[k]};
    row(operands, out.mutable_data() + at * out_width, count);
  });
}

}  // namespace troupe::core
