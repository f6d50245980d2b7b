#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/ops/elementwise/elementwise.hpp"

namespace troupe::core {
namespace {

// Exact, by repeated squaring. A negative power is truncated, as a quotient is.
constexpr auto whole_power = []<class T>(T base, int64_t exponent) -> T {
  if (exponent < 0) {
    if (base == 0) throw InputError("integer 0 to the power {} is a division by zero", exponent);
    if (base != 1 && base != -1) return 0;
    exponent &= 1;
  }
  T result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) result = arithmetic::multiply(result, base);
    base = arithmetic::multiply(base, base);
  }
  return result;
};

constexpr auto real_power = []<class T>(T base, double exponent) -> T {
  const double power = exponent == 2 ? double(base) * base : std::pow(base, exponent);
  if constexpr (std::is_integral_v<T>) return arithmetic::truncate<T>(power);
  return power;
};

class Pow final : public Elementwise {
 public:
  explicit Pow(const Operation& operation)
      : Elementwise(operation, {.loops = plain_rows<Element, double>(
                                    TypeList<double, int32_t, int64_t>(), real_power)}),
        whole_powers_(plain_rows<Element, int64_t>(TypeList<int32_t, int64_t>(), whole_power)) {}

  Facts infer(InputFacts in) const override {
    require_allowed(in[0].type);
    if (!is_float(in[1].type) && !is_integer(in[1].type)) refuse_type(in[1].type);
    return {{in[0].type, broadcast(in[0].shape, aligned_shape(in[0].shape, in[1].shape))}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& base = in[0];
    const bool is_whole = is_integer(base.type()) && is_integer(in[1].type());
    const ElementType real_type = base.type() == kFloat32 ? kFloat32 : kFloat64;
    const Tensor exponent = converted(aligned(base, in[1]), is_whole ? kInt64 : real_type);
    const Tensor* operands[] = {&base, &exponent};
    if (is_whole)
      map_rows(out[0], operands, kCostOfLibraryCall, whole_powers_[base.type()]);
    else
      apply(operands, out[0]);
  }

 private:
  LoopsByType whole_powers_;
};

}  // namespace

void add_power_ops(OpTable& table) {
  table.add<Pow>("Pow", elementwise_spec(2));
}

}  // namespace troupe::core
