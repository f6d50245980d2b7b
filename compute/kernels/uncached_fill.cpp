#include "compute/kernels/uncached_fill.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/uncached_fill.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

void stream_value(float* data, size_t count, float value) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<float, 16> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::Stream(hn::Set(d, value), d, data + i);
  hwy::FlushStream();
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(stream_value);

void fill_uncached(std::span<float> lines, float value) {
  HWY_DYNAMIC_DISPATCH(stream_value)(lines.data(), lines.size(), value);
}

}  // namespace troupe::core
#endif
