#include "compute/kernels/byte_table.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/byte_table.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

void look_up_span(const uint8_t* table, std::span<const uint8_t> from, uint8_t* to) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  // A shuffle reads sixteen entries, and gives zero for an index with its top bit set.
  constexpr int kPart = 16;
  const hn::ScalableTag<uint8_t> d;
  for (; i + hn::Lanes(d) <= from.size(); i += hn::Lanes(d)) {
    auto bytes = hn::LoadU(d, &from[i]);
    auto found = hn::Zero(d);
    TROUPE_UNROLLED(part, kByteValues / kPart) {
      const auto marked = hn::SaturatedAdd(bytes, hn::Set(d, 0x80 - kPart));
      const auto index = HWY_ARCH_X86 ? marked : hn::And(marked, hn::Set(d, 0x80 + kPart - 1));
      found =
          hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(d, table + part * kPart), index));
      bytes = hn::Sub(bytes, hn::Set(d, kPart));
    }
    hn::StoreU(found, d, to + i);
  }
#endif
  for (; i < from.size(); ++i) to[i] = table[from[i]];
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(look_up_span);

void look_up_bytes(std::span<const uint8_t, kByteValues> table, std::span<const uint8_t> from,
                   uint8_t* to) {
  HWY_DYNAMIC_DISPATCH(look_up_span)(table.data(), from, to);
}

}  // namespace troupe::core
#endif
