#include "base/narrow_float.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace troupe::core {
namespace {

constexpr uint32_t kNoCode = ~0U;
constexpr int kScaleBias = 127;  // float8_e8m0 is only an exponent: no sign, no zero
constexpr uint32_t kScaleNan = 255;

struct NarrowFormat {
  int mantissa_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;  // the code of the largest finite value
  uint32_t infinity;
  uint32_t nan;  // the "fnuz" types use the code of negative zero
};

NarrowFormat format_of(ElementType type) {
  switch (type) {
    case kFloat16:
      return {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00};
    case kBfloat16:
      return {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0};
    case kFloat8E4M3Fn:
      return {3, 7, 0x80, 0x7E, kNoCode, 0x7F};
    case kFloat8E4M3Fnuz:
      return {3, 8, 0x80, 0x7F, kNoCode, 0x80};
    case kFloat8E5M2:
      return {2, 15, 0x80, 0x7B, 0x7C, 0x7E};
    case kFloat8E5M2Fnuz:
      return {2, 16, 0x80, 0x7F, kNoCode, 0x80};
    case kFloat4E2M1:
      return {1, 1, 0x8, 0x7, kNoCode, kNoCode};
    default:
      throw std::logic_error("not a narrow float type");
  }
}

uint32_t encode_scale(double value, bool saturate) {
  if (std::isnan(value) || value < 0) return kScaleNan;
  if (value == 0 || std::isinf(value))
    return !saturate ? kScaleNan : value == 0 ? 0 : kScaleNan - 1;
  int exponent = 0;
  const bool round_down = std::frexp(value, &exponent) < 0.75;
  const int code = exponent - static_cast<int>(round_down) + kScaleBias;
  const int clamped = std::clamp<int>(code, 0, kScaleNan - 1);
  return saturate || code == clamped ? clamped : kScaleNan;
}

}  // namespace

float decode_narrow(ElementType type, uint32_t bits) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  if (type == kFloat8E8M0)
    return bits == kScaleNan ? kNan : std::ldexp(1.0F, static_cast<int>(bits) - kScaleBias);
  const NarrowFormat format = format_of(type);
  const uint32_t code = bits & (format.sign - 1);
  const float sign = (bits & format.sign) != 0 ? -1 : 1;
  if (code == format.infinity) return sign * std::numeric_limits<float>::infinity();
  if (bits == format.nan || code > format.largest) return kNan;
  const int exponent = std::max<int>(code >> format.mantissa_bits, 1);
  const uint32_t significand = code - ((exponent - 1) << format.mantissa_bits);
  return sign *
         std::ldexp(static_cast<float>(significand), exponent - format.bias - format.mantissa_bits);
}

uint32_t encode_narrow(ElementType type, double value, bool saturate) {
  if (type == kFloat8E8M0) return encode_scale(value, saturate);
  const NarrowFormat format = format_of(type);
  const uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == kNoCode ? format.sign ^ sign : format.nan | sign;
  uint32_t code = kNoCode;
  if (std::isfinite(value)) {
    // Codes are consecutive across exponents, so a mantissa that rounds up carries by itself.
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const double significand = std::ldexp(std::abs(value), format.mantissa_bits - exponent);
    code = ((exponent + format.bias - 1) << format.mantissa_bits) + std::lrint(significand);
  }
  if (code > format.largest) {
    if (saturate || format.nan == kNoCode) return sign | format.largest;
    return sign | (format.infinity == kNoCode ? format.nan : format.infinity);
  }
  return code == 0 && format.nan == format.sign ? 0 : sign | code;
}

}  // namespace troupe::core
