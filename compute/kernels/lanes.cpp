#include "compute/kernels/lanes.hpp"

#include <algorithm>

#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

void map_lane_bytes(const Tensor& from, const Shape& axes, Tensor& to,
                    FunctionRef<void(const void*, void*, int64_t)> map) {
  Shape order;
  int64_t length = 1;
  bool in_order = true;
  for (int64_t axis = 0; axis < from.rank(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) {
      length *= from.dim(axis);
    } else {
      order.push_back(axis);
      in_order &= length == 1 || from.dim(axis) == 1;
    }
  }
  for (int64_t axis = 0; axis < from.rank(); ++axis)
    if (std::ranges::count(axes, axis) > 0) order.push_back(axis);

  const Tensor rows = in_order ? from : transposed(from, order);
  Tensor results = in_order ? to : Tensor(from.type(), rows.shape());
  const int64_t bytes = length * size_of(from.type());
  parallel_for(from.size() / length, row_effort(length), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      map(rows.data() + row * bytes, results.mutable_data() + row * bytes, length);
  });
  if (in_order) return;
  Shape back = order;
  for (int64_t axis = 0; axis < order.rank(); ++axis) back[order[axis]] = axis;
  transpose(results, back, to);
}

}  // namespace troupe::core
