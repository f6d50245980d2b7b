#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/lanes.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class Softmax final : public Op {
 public:
  Softmax(const Operation& operation, bool takes_logarithm)
      : flattens_(operation.version < 13),
        axis_(operation.integer("axis", flattens_ ? 1 : -1)),
        takes_logarithm_(takes_logarithm) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    if (in[0].shape.has_rank()) normalize_axis(axis_, in[0].shape.rank());
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t first = normalize_axis(axis_, in[0].rank());
    Shape axes;
    for (int64_t axis = first; axis < (flattens_ ? in[0].rank() : first + 1); ++axis)
      axes.push_back(axis);
    with_float_type(in[0].type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      map_lanes<T>(in[0], axes, out[0], [&](std::span<const T> from, T* to) {
        const auto [largest, sum] = loops.exponentiate(from, 1, nullptr, to);
        if (takes_logarithm_)
          loops.apply(from, {.center = largest, .offset = -std::log(sum / kExponentialLift)}, to);
        else
          loops.apply({to, from.size()}, {.factor = 1 / sum}, to);
      });
    });
  }

 private:
  bool flattens_;  // the axis and all after it count as one
  int64_t axis_;
  bool takes_logarithm_;
};

}  // namespace

void add_softmax_ops(OpTable& table) {
  table.add<Softmax>("Softmax", {.traits = kWidens | kInPlace}, false);
  table.add<Softmax>("LogSoftmax", {.traits = kWidens}, true);
}

}  // namespace troupe::core
