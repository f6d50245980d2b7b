// Highway's own float16 conversions neither round nor keep infinities on older targets, so these
// work on the bits.

#include "compute/kernels/convert_floats.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/convert_floats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace conversions {

using WordTag = hn::ScalableTag<int32_t>;
using FloatTag = hn::RebindToFloat<WordTag>;
using Words = hn::Vec<WordTag>;

constexpr int32_t kFloatMagnitude = 0x7FFFFFFF;
constexpr int32_t kFloatInfinity = 0x7F800000;
constexpr int32_t kHalfSign = 0x8000;
constexpr int32_t kHalfInfinity = 0x7C00;
constexpr int32_t kHalfNan = 0x7E00;
constexpr int32_t kHalfLeastNormal = 0x0400;
constexpr int32_t kBfloatQuiet = 0x40;
constexpr int kHalfShift = 13;                 // the mantissa bits that float16 lacks
constexpr int32_t kRebias = (127 - 15) << 23;  // between the two types' exponents
constexpr float kSubnormalHalfUnit = 0x1p-24F;

HWY_INLINE Words word(int32_t value) {
  return hn::Set(WordTag(), value);
}

// Shifts right, rounding to the nearest, ties to even.
template <int kBits>
HWY_INLINE Words round_off(Words bits) {
  const Words odd = hn::And(hn::ShiftRight<kBits>(bits), word(1));
  return hn::ShiftRight<kBits>(hn::Add(hn::Add(bits, word((1 << (kBits - 1)) - 1)), odd));
}

HWY_INLINE Words from_half(Words half) {
  const Words magnitude = hn::And(half, word(kHalfSign - 1));
  const Words shifted = hn::ShiftLeft<kHalfShift>(magnitude);
  const auto subnormal =
      hn::Mul(hn::ConvertTo(FloatTag(), magnitude), hn::Set(FloatTag(), kSubnormalHalfUnit));
  Words bits =
      hn::IfThenElse(hn::Lt(magnitude, word(kHalfInfinity)), hn::Add(shifted, word(kRebias)),
                     hn::Or(shifted, word(kFloatInfinity)));
  bits = hn::IfThenElse(hn::Lt(magnitude, word(kHalfLeastNormal)),
                        hn::BitCast(WordTag(), subnormal), bits);
  return hn::Or(bits, hn::ShiftLeft<16>(hn::And(half, word(kHalfSign))));
}

HWY_INLINE Words to_half(Words bits) {
  const Words magnitude = hn::And(bits, word(kFloatMagnitude));
  // In a sum with 0.5, the last place of a float is that of a subnormal float16.
  const auto aligner = hn::Set(FloatTag(), 0.5F);
  const Words subnormal =
      hn::Sub(hn::BitCast(WordTag(), hn::Add(hn::BitCast(FloatTag(), magnitude), aligner)),
              hn::BitCast(WordTag(), aligner));
  const Words rebiased = hn::Sub(magnitude, word(kRebias));
  Words half = hn::Min(round_off<kHalfShift>(rebiased), word(kHalfInfinity));
  half = hn::IfThenElse(hn::Lt(rebiased, word(kHalfLeastNormal << kHalfShift)), subnormal, half);
  half = hn::IfThenElse(hn::Gt(magnitude, word(kFloatInfinity)), word(kHalfNan), half);
  return hn::Or(half, hn::And(hn::ShiftRight<16>(bits), word(kHalfSign)));
}

HWY_INLINE Words from_bfloat(Words bfloat) {
  return hn::ShiftLeft<16>(bfloat);
}

HWY_INLINE Words to_bfloat(Words bits) {
  const auto is_nan = hn::Gt(hn::And(bits, word(kFloatMagnitude)), word(kFloatInfinity));
  return hn::IfThenElse(is_nan, hn::Or(hn::ShiftRight<16>(bits), word(kBfloatQuiet)),
                        round_off<16>(bits));
}

HWY_INLINE Words to_int32(Words bits) {
  const auto x = hn::BitCast(FloatTag(), bits);
  return hn::ConvertTo(WordTag(), hn::IfThenZeroElse(hn::IsNaN(x), x));
}

HWY_INLINE Words to_uint8(Words bits) {
  return hn::And(to_int32(bits), word(UINT8_MAX));
}

HWY_INLINE Words from_integer(Words integer) {
  return hn::BitCast(WordTag(), hn::ConvertTo(FloatTag(), integer));
}

// Floats are held as the signed integers of their size.
template <auto kFunction, class From, class To>
HWY_INLINE void convert_vector(const From* from, To* to) {
  const hn::Rebind<From, WordTag> source;
  const hn::Rebind<To, WordTag> target;
  Words words;
  if constexpr (sizeof(From) == sizeof(int32_t))
    words = kFunction(hn::LoadU(source, from));
  else
    words = kFunction(hn::PromoteTo(WordTag(), hn::LoadU(source, from)));
  // Demoting saturates, so the bits must stand for a number that fits.
  if constexpr (sizeof(To) == sizeof(int16_t)) words = hn::ShiftRight<16>(hn::ShiftLeft<16>(words));
  if constexpr (sizeof(To) == sizeof(int32_t))
    hn::StoreU(words, target, to);
  else
    hn::StoreU(hn::DemoteTo(target, words), target, to);
}

template <auto kFunction, class From, class To>
void convert_row(const RowInput* in, void* out, int64_t count) {
  const int64_t lanes = hn::Lanes(WordTag());
  const From* from = in->as<From>();
  To* to = static_cast<To*>(out);
  for (; count >= lanes; count -= lanes, from += lanes, to += lanes)
    convert_vector<kFunction>(from, to);
  if (count == 0) return;
  From padded[hn::MaxLanes(WordTag())] = {};
  To results[hn::MaxLanes(WordTag())];
  std::memcpy(padded, from, count * sizeof(From));
  convert_vector<kFunction>(padded, results);
  std::memcpy(to, results, count * sizeof(To));
}

}  // namespace conversions

RowLoop conversion_row_for(ElementType from, ElementType to) {
  using namespace conversions;
  if (from == kFloat16 && to == kFloat32) return convert_row<from_half, int16_t, int32_t>;
  if (from == kBfloat16 && to == kFloat32) return convert_row<from_bfloat, int16_t, int32_t>;
  if (from == kFloat32 && to == kFloat16) return convert_row<to_half, int32_t, int16_t>;
  if (from == kFloat32 && to == kBfloat16) return convert_row<to_bfloat, int32_t, int16_t>;
  if (from == kFloat32 && to == kInt32) return convert_row<to_int32, int32_t, int32_t>;
  if (from == kFloat32 && to == kUint8) return convert_row<to_uint8, int32_t, uint8_t>;
  if (from == kUint8 && to == kFloat32) return convert_row<from_integer, uint8_t, int32_t>;
  if (from == kInt8 && to == kFloat32) return convert_row<from_integer, int8_t, int32_t>;
  return nullptr;
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(conversion_row_for);

RowLoop float_conversion_row(ElementType from, ElementType to) {
  return HWY_DYNAMIC_DISPATCH(conversion_row_for)(from, to);
}

}  // namespace troupe::core
#endif
