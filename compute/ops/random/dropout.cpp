#include <algorithm>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/random/draws.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class Dropout final : public Op {
 public:
  explicit Dropout(const Operation& operation)
      : seed_(operation),
        ratio_(operation.real("ratio", 0.5F)),
        trains_(operation.version < 7 && !operation.flag("is_test")),
        has_bool_mask_(operation.version >= 10) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_float(x, "the data");
    require_float(in[1], "the ratio");
    require_type(in[2], "training_mode", {kBool});
    return {{x.type, x.shape}, {has_bool_mask_ ? kBool : x.type, x.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const bool trains = in.has(2) ? to_integer(in[2]) != 0 : trains_;
    Tensor kept = trains || out.size() > 1 ? Tensor(kBool, x.shape()) : Tensor();
    if (trains) {
      drop(x, in.has(1) ? to_number(in[1]) : ratio_, out[0], kept.mutable_data<bool>());
    } else {
      if (out[0].data() != x.data()) copy_elements(x, 0, out[0], 0, x.size());
      if (kept) std::ranges::fill(kept.mutable_elements<bool>(), true);
    }
    if (out.size() > 1) convert(kept, out[1]);
  }

 private:
  void drop(const Tensor& x, double ratio, Tensor& y, bool* kept) const {
    constexpr double kCostPerElement = 10;
    const bool in_range = ratio >= 0 && ratio < 1;
    if (!in_range) throw InputError("the ratio {} is outside [0, 1)", ratio);
    const Draws draws = seed_.draws();
    const double gain = 1 / (1 - ratio);
    with_float_type(x.type(), [&]<class T>() {
      parallel_for(x.size(), kCostPerElement, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          kept[i] = draws.uniform(i) >= ratio;
          y.mutable_data<T>()[i] = kept[i] ? x.data<T>()[i] * gain : 0;
        }
      });
    });
  }

  Seed seed_;
  double ratio_;
  bool trains_;
  bool has_bool_mask_;
};

}  // namespace

void add_dropout_ops(OpTable& table) {
  table.add<Dropout>(
      "Dropout",
      {.inputs = {1, 3}, .traits = kNeverFolded | kWidens | kInPlace, .note = Seed::kNote});
}

}  // namespace troupe::core
