#include "tests/support/random_blocks.hpp"

#include <map>
#include <random>

namespace troupe::core {
namespace {

void tame_exponent(uint8_t& exponent) {
  exponent = 120 + exponent % 4;
}

// A float16 keeps its sign and its fraction, and gets a magnitude near 1/128.
void tame_half(uint8_t& high_byte) {
  high_byte = (high_byte & 0x87) | 0x20;
}

}  // namespace

Tensor random_bytes(const Shape& shape) {
  std::minstd_rand random(shape.element_count());
  Tensor bytes(kUint8, shape);
  for (uint8_t& byte : bytes.mutable_elements<uint8_t>()) byte = random() >> 8;
  return bytes;
}

Tensor random_float8s(const Shape& shape) {
  constexpr uint8_t kNanBits = 0x7F;
  const Tensor bytes = random_bytes(shape);
  Tensor values(kFloat8E4M3Fn, shape);
  std::ranges::transform(bytes.elements<uint8_t>(), values.mutable_data<uint8_t>(),
                         [](uint8_t byte) { return (byte & kNanBits) == kNanBits ? 0 : byte; });
  return values;
}

Tensor random_exponents(const Shape& shape) {
  Tensor exponents = random_bytes(shape);
  std::ranges::for_each(exponents.mutable_elements<uint8_t>(), tame_exponent);
  return exponents;
}

Tensor random_blocks(const BlockFormat& format, int64_t rows, int64_t depth) {
  const std::map<std::string_view, int> late_scales = {{"Q2_K", 80}, {"Q3_K", 108}, {"Q6_K", 208}};
  const int scale = late_scales.contains(format.name) ? late_scales.at(format.name) : 0;
  Tensor blocks = random_bytes({rows, depth / format.weights * format.file_bytes});
  for (int64_t start = 0; start < blocks.size(); start += format.file_bytes) {
    uint8_t* const scales = blocks.mutable_data<uint8_t>() + start + scale;
    if (format.has_exponents)
      tame_exponent(scales[0]);
    else
      tame_half(scales[1]);
    if (format.has_minima) tame_half(scales[3]);
  }
  return blocks;
}

}  // namespace troupe::core
