#include "compute/ops/quantized/affine.hpp"

#include <algorithm>
#include <functional>

#include "base/narrow_float.hpp"
#include "base/rounding.hpp"
#include "compute/kernels/broadcast.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/quantize.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Calls visit(first, count, map) over threads, for stretches of a tensor's elements.
void for_each_affine_run(const Quantization& quantization, const Tensor& x, double cost_each,
                         FunctionRef<void(int64_t, int64_t, const AffineMap&)> visit) {
  const Tensor scale = converted(quantization.scale, kFloat32);
  const Tensor zero = quantization.zero ? converted(quantization.zero, kFloat32)
                                        : Tensor::zeros(kFloat32, scale.shape());
  // The tensor is [outer, length, inner]. Where one scale serves all, that is a single block.
  const bool whole = scale.size() == 1;
  const int64_t axis = whole ? 0 : normalize_axis(quantization.axis, x.rank());
  const int64_t length = whole ? x.size() : x.dim(axis);
  const int64_t inner = whole ? 1 : x.shape().product(axis + 1, x.rank());
  const int64_t block = whole ? length : std::min(quantization.block_size, length);
  const int64_t blocks = block == 0 ? 0 : divide_up(length, block);

  parallel_for(x.size(), cost_each, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end;) {
      const int64_t within = first % inner;
      const int64_t index = first / inner % length;
      int64_t parameter = index;
      if (block > 0) parameter = (first / inner / length * blocks + index / block) * inner + within;
      int64_t count = inner > 1 ? inner - within : length - index;
      if (block > 0 && inner == 1) count = std::min(count, block - index % block);
      count = std::min(count, end - first);
      const int64_t step = (block > 0) == (inner > 1) ? 1 : 0;
      visit(first, count, {scale.data<float>() + parameter, zero.data<float>() + parameter, step});
      first += count;
    }
  });
}

float rounded_to(ElementType precision, float value) {
  if (!is_narrow_float(precision)) return value;
  return decode_narrow(precision, encode_narrow(precision, value, false));
}

// For float targets, and for divisions that are coarser than float32's.
void quantize_one_by_one(std::span<const float> from, const AffineMap& map,
                         Quantization::Rounding rounding, ElementType type, std::byte* to) {
  const ElementType precision = rounding.precision;
  for (size_t i = 0; i < from.size(); ++i) {
    constexpr float kOne = 1;
    const float zero = map.zero[i * map.step];
    const float steps = rounded_to(
        precision, rounded_to(precision, from[i]) / rounded_to(precision, map.scale[i * map.step]));
    if (is_float(type))
      to[i] = std::byte(encode_narrow(type, zero == 0 ? steps : steps + zero, rounding.saturate));
    else
      quantize_run({&steps, 1}, {&kOne, &zero, 0}, type, to + i * size_of(type));
  }
}

}  // namespace

void Quantization::quantize(const Tensor& x, Tensor& y, Rounding rounding) const {
  constexpr double kCostOneByOne = 50;
  const Tensor reals = converted(x, kFloat32);
  const bool is_plain = !is_float(y.type()) && !is_narrow_float(rounding.precision);
  const auto visit = [&](int64_t first, int64_t count, const AffineMap& map) {
    const std::span from = reals.elements<float>().subspan(first, count);
    std::byte* to = y.mutable_data() + first * size_of(y.type());
    if (is_plain)
      quantize_run(from, map, y.type(), to);
    else
      quantize_one_by_one(from, map, rounding, y.type(), to);
  };
  for_each_affine_run(*this, x, is_plain ? 1 : kCostOneByOne, visit);
}

void Quantization::dequantize(const Tensor& x, Tensor& y) const {
  const Tensor levels = is_float(x.type()) || x.type() == kInt32 ? converted(x, kFloat32) : x;
  Tensor reals = y.type() == kFloat32 ? y : Tensor(kFloat32, y.shape());
  for_each_affine_run(*this, x, 1, [&](int64_t first, int64_t count, const AffineMap& map) {
    dequantize_run(levels.data() + first * size_of(levels.type()), levels.type(), map,
                   reals.mutable_elements<float>().subspan(first, count));
  });
  if (y.type() != kFloat32) convert(reals, y);
}

Tensor minus_zero_point(const Tensor& x, const Tensor& zero) {
  Tensor reals = converted(x, kFloat32);
  if (zero) map_broadcast<float>(reals, reals, converted(zero, kFloat32), std::minus<float>());
  return reals;
}

void requantize(const Tensor& sums, const Tensor& left_scale, const Tensor& right_scale,
                const Quantization& target, Tensor& y) {
  const Tensor left = converted(left_scale, kFloat32);
  const Tensor right = converted(right_scale, kFloat32);
  const float unit = *converted(target.scale, kFloat32).data<float>();
  Tensor steps = converted(sums, kFloat32);
  const Tensor* const inputs[] = {&steps, &left, &right};
  map_rows(steps, inputs, 2, [unit](const RowInput* in, void* row, int64_t count) {
    map_row<float, float, float, float>(
        in, row, count, [unit](float sum, float a, float b) { return sum * (a * b / unit); });
  });
  Quantization{Tensor::scalar(1.0F), target.zero}.quantize(steps, y, {});
}

}  // namespace troupe::core
