#include "compute/kernels/activation.hpp"

#include "base/error.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/simd_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

HWY_INLINE void activate_as(Activation kind, const float* from, float* to, size_t count) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  size_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(simd::activate(kind, hn::LoadU(d, from + i)), d, to + i);
  if (i == count) return;
  const auto rest = simd::load_first(d, from + i, count - i);
  simd::store_first(simd::activate(kind, rest), d, to + i, count - i);
}

// A loop for one kind keeps its constants in registers.
void activate_span(Activation kind, const float* from, float* to, size_t count) {
  using enum Activation;
  if (kind == kGelu) return activate_as(kGelu, from, to, count);
  if (kind == kSilu) return activate_as(kSilu, from, to, count);
  if (kind == kHardSwish) return activate_as(kHardSwish, from, to, count);
  if (kind == kHardSwishByDivision) return activate_as(kHardSwishByDivision, from, to, count);
  activate_as(kind, from, to, count);
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(activate_span);

Activation checked_activation(int64_t number) {
  if (number < 0 || number > static_cast<int64_t>(Activation::kHardSwishByDivision))
    throw ModelError("there is no activation {}", number);
  return static_cast<Activation>(number);
}

void activate(Activation kind, std::span<const float> from, float* to) {
  if (kind == Activation::kNone && from.data() == to) return;
  HWY_DYNAMIC_DISPATCH(activate_span)(kind, from.data(), to, from.size());
}

}  // namespace troupe::core
#endif
