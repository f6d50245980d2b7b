#include "base/numbers.hpp"

#include <cmath>

#include "base/narrow_float.hpp"
#include "base/type_dispatch.hpp"

namespace troupe::core {
namespace {

int64_t truncated(double number) {
  constexpr double kBound = 0x1p63;
  if (std::isnan(number)) return 0;
  if (std::abs(number) >= kBound) return number > 0 ? INT64_MAX : INT64_MIN;
  return static_cast<int64_t>(number);
}

void expect_one_element(const Tensor& tensor) {
  if (!tensor || tensor.size() != 1) throw ModelError("expected one element, got {}", tensor);
}

}  // namespace

double number_at(const Tensor& tensor, int64_t index) {
  const ElementType type = tensor.type();
  if (is_narrow_float(type))
    return decode_narrow(
        type, size_of(type) == 1 ? tensor.data<uint8_t>()[index] : tensor.data<uint16_t>()[index]);
  double number = 0;
  with_numeric_type(holding_type(type), [&]<class T>() { number = tensor.data<T>()[index]; });
  return number;
}

int64_t integer_at(const Tensor& tensor, int64_t index) {
  if (tensor.type() == kInt64) return tensor.data<int64_t>()[index];
  if (is_float(tensor.type())) return truncated(number_at(tensor, index));
  int64_t integer = 0;
  with_integer_type(holding_type(tensor.type()),
                    [&]<class T>() { integer = tensor.data<T>()[index]; });
  return integer;
}

double to_number(const Tensor& tensor) {
  expect_one_element(tensor);
  return number_at(tensor, 0);
}

int64_t to_integer(const Tensor& tensor) {
  expect_one_element(tensor);
  return integer_at(tensor, 0);
}

std::vector<double> to_numbers(const Tensor& tensor) {
  std::vector<double> numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) numbers[i] = number_at(tensor, i);
  return numbers;
}

std::vector<int64_t> to_integers(const Tensor& tensor) {
  std::vector<int64_t> integers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) integers[i] = integer_at(tensor, i);
  return integers;
}

void set_number(Tensor& tensor, int64_t index, double number) {
  const ElementType type = tensor.type();
  if (!is_float(type))
    set_integer(tensor, index, type == kBool ? static_cast<int>(number != 0) : truncated(number));
  else if (size_of(type) == 1)
    tensor.mutable_data<uint8_t>()[index] = encode_narrow(type, number, true);
  else if (size_of(type) == 2)
    tensor.mutable_data<uint16_t>()[index] = encode_narrow(type, number, false);
  else
    with_float_type(type, [&]<class T>() { tensor.mutable_data<T>()[index] = number; });
}

void set_integer(Tensor& tensor, int64_t index, int64_t integer) {
  const ElementType type = tensor.type();
  if (is_float(type)) return set_number(tensor, index, integer);
  if (type == kBool) integer = static_cast<int>(integer != 0);
  if (is_integer(type) && bits_of(type) < 8) {
    const int spare = 64 - bits_of(type);
    const uint64_t high = static_cast<uint64_t>(integer) << spare;
    integer = is_signed_integer(type) ? static_cast<int64_t>(high) >> spare : high >> spare;
  }
  with_integer_type(holding_type(type),
                    [&]<class T>() { tensor.mutable_data<T>()[index] = integer; });
}

}  // namespace troupe::core
