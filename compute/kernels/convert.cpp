// Types that C++ has convert directly. The others go through one of those.

#include "compute/kernels/convert.hpp"

#include <bit>
#include <cmath>

#include "base/narrow_float.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/convert_floats.hpp"
#include "compute/kernels/convert_text.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/typed_rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

template <class To>
constexpr auto cast_number = []<class From>(From x) -> To {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>)
    return arithmetic::truncate<To>(x);
  else
    return static_cast<To>(x);
};

constexpr auto is_nonzero = [](auto x) -> uint8_t { return x != 0; };

// Rounding to odd keeps a second rounding, to a narrower float, from going the wrong way.
constexpr auto rounded_to_odd = [](double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || std::isnan(x)) return nearest;
  const uint32_t overshoot = std::abs(nearest) > std::abs(x) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshoot) | 1);
};

template <class From, class To>
constexpr RowLoop number_row() {
  using Function = decltype(cast_number<To>);
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To> && std::is_signed_v<To>)
    return number_row<From, std::make_unsigned_t<To>>();
  else if constexpr (sizeof(From) >= 4 && sizeof(To) >= 4)
    return vectorised_row<Function, From>;
  else
    return plain_row<Function, From>;
}

RowLoop direct_row(ElementType from, ElementType to) {
  RowLoop loop = float_conversion_row(from, to);
  if (loop != nullptr) return loop;
  with_numeric_type(from, [&]<class From>() {
    if (to == kBool)
      loop = vectorised_row<decltype(is_nonzero), From>;
    else
      with_numeric_type(to, [&]<class To>() { loop = number_row<From, To>(); });
  });
  return loop;
}

void convert_by(RowLoop loop, const Tensor& from, Tensor& to) {
  parallel_for(from.size(), 1, [&](int64_t begin, int64_t end) {
    const RowInput operand = {from.data() + begin * size_of(from.type()), 1};
    loop(&operand, to.mutable_data() + begin * size_of(to.type()), end - begin);
  });
}

void wrap_to_width(Tensor& tensor) {
  const int mask = (1 << bits_of(tensor.type())) - 1;
  const int sign = is_signed_integer(tensor.type()) ? mask / 2 + 1 : 0;
  for (int8_t& element : tensor.mutable_elements<int8_t>())
    element = ((element & mask) ^ sign) - sign;
}

uint8_t encode_small_float(ElementType type, float x, const ConvertOptions& options) {
  double value = x;
  if (type == kFloat8E8M0 && options.rounding != ScaleRounding::kNearest && std::isfinite(x) &&
      x > 0) {
    const double below = std::ldexp(1.0, std::ilogb(value));
    value = options.rounding == ScaleRounding::kUp && below < value ? 2 * below : below;
  }
  return encode_narrow(type, value, options.saturate);
}

// to[i] = function(key_of(from[i])), through a table if there are more elements than keys.
template <class From, class To, class KeyOf>
void convert_by_key(const Tensor& from, Tensor& to, uint32_t keys, KeyOf key_of,
                    FunctionRef<To(uint32_t)> function) {
  const From* source = from.data<From>();
  To* target = to.mutable_data<To>();
  if (from.size() <= keys) {
    for (int64_t i = 0; i < from.size(); ++i) target[i] = function(key_of(source[i]));
    return;
  }
  std::vector<To> table(keys);
  for (uint32_t key = 0; key < keys; ++key) table[key] = function(key);
  parallel_for(from.size(), 2, [=, entries = table.data()](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) target[i] = entries[key_of(source[i])];
  });
}

void widen_floats(const Tensor& from, Tensor& to) {
  if (size_of(from.type()) == 2) return convert_by(direct_row(from.type(), kFloat32), from, to);
  convert_by_key<uint8_t, float>(
      from, to, UINT8_MAX + 1, [](uint8_t bits) { return bits; },
      [&](uint32_t bits) { return decode_narrow(from.type(), bits); });
}

void narrow_floats(const Tensor& from, Tensor& to, const ConvertOptions& options) {
  if (size_of(to.type()) == 2) return convert_by(direct_row(kFloat32, to.type()), from, to);
  // Five bits of mantissa, the last of them sticky, decide how a float rounds to three or fewer.
  constexpr int kDropped = 18;
  convert_by_key<uint32_t, uint8_t>(
      from, to, 1U << (32 - kDropped),
      [](uint32_t bits) { return bits >> kDropped | uint32_t{bits % (1U << kDropped) != 0}; },
      [&](uint32_t key) {
        return encode_small_float(to.type(), std::bit_cast<float>(key << kDropped), options);
      });
}

Tensor floats_to_narrow(const Tensor& from) {
  if (from.type() != kFloat64) return converted(from, kFloat32);
  Tensor floats(kFloat32, from.shape());
  convert_by(plain_row<decltype(rounded_to_odd), double>, from, floats);
  return floats;
}

}  // namespace

void convert(const Tensor& from, Tensor& to, const ConvertOptions& options) {
  const ElementType source = from.type();
  const ElementType target = to.type();
  if (source == target) {
    if (from.data() != to.data()) copy_strided({from.size()}, from, {0, {1}}, to, {0, {1}});
  } else if (source == kString) {
    convert(parsed_numbers(from, is_integer(target)), to, options);
  } else if (target == kString) {
    print_numbers(from, to);
  } else if (is_narrow_float(target)) {
    narrow_floats(floats_to_narrow(from), to, options);
  } else if (is_narrow_float(source) && target == kFloat32) {
    widen_floats(from, to);
  } else if (is_narrow_float(source)) {
    convert(converted(from, kFloat32), to, options);
  } else {
    convert_by(direct_row(holding_type(source), target == kBool ? kBool : holding_type(target)),
               from, to);
    if (bits_of(target) < 8) wrap_to_width(to);
  }
}

Tensor converted(const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  convert(tensor, result);
  return result;
}

}  // namespace troupe::core
