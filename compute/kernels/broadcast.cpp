#include "compute/kernels/broadcast.hpp"

#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Starting many shorter rows costs more than writing the broadcast inputs out.
constexpr int64_t kShortestRow = 16;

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

// Small inputs that are whole or single need no walk.
bool map_as_one_row(Tensor& out, std::span<const Tensor* const> in, RowCallback row) {
  RowInput operands[Walk::kMostArrays];
  for (size_t k = 0; k < in.size(); ++k) {
    if (in[k]->size() != 1 && in[k]->size() != out.size()) return false;
    operands[k] = {in[k]->data(), in[k]->size() == 1 ? 0 : 1};
  }
  row(operands, out.mutable_data(), out.size());
  return true;
}

void map_expanded(Tensor& out, std::span<const Tensor* const> in, double cost_each,
                  RowCallback row) {
  std::array<Tensor, Walk::kMostArrays> whole;
  std::array<const Tensor*, Walk::kMostArrays> inputs;
  for (size_t k = 0; k < in.size(); ++k) {
    whole[k] = in[k]->size() == 1 ? *in[k] : expanded(*in[k], out.shape());
    inputs[k] = &whole[k];
  }
  map_rows(out, {inputs.data(), in.size()}, cost_each, row);
}

}  // namespace

void map_rows(Tensor& out, std::span<const Tensor* const> in, double cost_each, RowCallback row) {
  if (out.size() == 0) return;
  if (out.size() * cost_each < kLeastParallelCost && map_as_one_row(out, in, row)) return;
  const Walk walk = broadcast_walk(out.shape(), in);
  if (walk.innermost().size < kShortestRow && out.size() > kShortestRow * kShortestRow)
    return map_expanded(out, in, cost_each, row);
  const Walk::Offsets& steps = walk.innermost().strides;
  const size_t out_width = size_of(out.type());
  Walk::Offsets widths;
  for (size_t k = 0; k < in.size(); ++k) widths[k] = size_of(in[k]->type());

  walk.visit_in_parallel(cost_each, [&](const Walk::Offsets& offsets, int64_t at, int64_t count) {
    RowInput operands[Walk::kMostArrays];
    for (size_t k = 0; k < in.size(); ++k)
      operands[k] = {in[k]->data() + offsets[k] * widths[k], steps[k]};
    row(operands, out.mutable_data() + at * out_width, count);
  });
}

}  // namespace troupe::core
