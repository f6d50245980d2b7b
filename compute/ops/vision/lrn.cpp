// Divides each element by a power of the squares in the channels around it.

#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/broadcast.hpp"
#include "compute/kernels/pooling.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class Lrn final : public Op {
 public:
  explicit Lrn(const Operation& operation)
      : size_(operation.integer("size")),
        alpha_(operation.real("alpha", 1e-4F)),
        beta_(operation.real("beta", kUsualBeta)),
        bias_(operation.real("bias", 1)) {
    if (size_ < 1 || size_ > WindowRule::kLargestAttribute)
      throw ModelError("size is {}, which is out of range", size_);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    if (in[0].shape.has_rank() && in[0].shape.rank() < 2)
      throw ModelError("X {} has no channel axis", in[0].shape);
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const Window channels = {{{.input = x.dim(1),
                               .output = x.dim(1),
                               .kernel = size_,
                               .pad_begin = (size_ - 1) / 2,
                               .pad_end = size_ / 2}}};
    with_float_type(x.type(), [&]<class T>() {
      Tensor squares(x.type(), x.shape());
      map_broadcast<T>(squares, x, x, [](T a, T b) { return a * b; });
      pool(Pooling::kSum, channels, x.shape().product(2, x.rank()), squares, out[0]);
      const T factor = T{alpha_} / size_;
      map_broadcast<T>(out[0], x, out[0], [&](T value, T sum) {
        const T base = bias_ + factor * sum;
        return value /
               (beta_ == kUsualBeta ? std::sqrt(base * std::sqrt(base)) : std::pow(base, T{beta_}));
      });
    });
  }

 private:
  static constexpr float kUsualBeta = 0.75F;

  int64_t size_;
  float alpha_;
  float beta_;
  float bias_;
};

}  // namespace

void add_lrn_ops(OpTable& table) {
  table.add<Lrn>("LRN", {.traits = kWidens});
}

}  // namespace troupe::core
