// Makes a grid for GridSample from an affine map.

#include <array>

#include "base/type_dispatch.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class AffineGrid final : public Op {
 public:
  explicit AffineGrid(const Operation& operation)
      : align_corners_(operation.flag("align_corners")) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    if (in[1].type != kInt64) throw ModelError("size is {}, not int64", in[1].type);
    const SymbolicShape theta = shape_of_rank(in[0], "theta", 3);
    const Dim rank = better(theta[1], shape_of_rank(in[1], "size", 1)[0] - 2);
    if (!rank.is_constant()) return {{in[0].type}};
    if (!rank.is(2) && !rank.is(3)) throw ModelError("a grid has 2 or 3 axes, not {}", rank);
    require_shape(in[1], "size", {rank + 2});
    ImageDims grid = ImageDims::of(in[1].elements().value_or(Dims(rank.constant() + 2)));
    require_shape(in[0], "theta", {grid.batch, rank, rank + 1});
    grid.batch = better(grid.batch, theta[0]);
    grid.channels = rank;
    return {{in[0].type, grid.shape(ImageLayout::kChannelsLast)}};
  }

  void run(Inputs in, Outputs out) const override {
    Tensor& grid = out[0];
    const int64_t row_size = grid.dim(-2) * grid.dim(-1);
    with_float_type(grid.type(), [&]<class T>() {
      parallel_for(grid.size() / row_size, 2.0 * row_size, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row)
          fill_row(in[0].data<T>(), grid.shape(), row, grid.mutable_data<T>() + row * row_size);
      });
    });
  }

 private:
  // From -1 to 1 along an axis.
  double coordinate(int64_t index, int64_t size) const {
    if (align_corners_) return size > 1 ? 2.0 * index / (size - 1) - 1 : -1;
    return (2.0 * index + 1) / size - 1;
  }

  template <class T>
  void fill_row(const T* theta, const Shape& shape, int64_t row, T* points) const {
    const int64_t rank = shape.back();
    const int64_t width = shape[rank];
    // The row's first point, as (x, y[, z], 1).
    std::array<double, 4> source = {coordinate(0, width), 1, 1, 1};
    for (int64_t i = 1; i < rank; ++i) {
      source[i] = coordinate(row % shape[rank - i], shape[rank - i]);
      row /= shape[rank - i];
    }
    const double step = coordinate(1, width) - source[0];
    for (int64_t axis = 0; axis < rank; ++axis) {
      const T* map = theta + (row * rank + axis) * (rank + 1);
      double start = 0;
      for (int64_t i = 0; i <= rank; ++i) start += map[i] * source[i];
      for (int64_t x = 0; x < width; ++x) points[x * rank + axis] = start + x * step * map[0];
    }
  }

  bool align_corners_;
};

}  // namespace

void add_affine_grid_ops(OpTable& table) {
  table.add<AffineGrid>("AffineGrid",
                        {.since = 20, .inputs = {2, 2}, .traits = kWidens, .shape_inputs = {1}});
}

}  // namespace troupe::core
