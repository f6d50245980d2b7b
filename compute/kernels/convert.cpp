#include "compute/kernels/convert.hpp"

#include "base/numbers.hpp"

namespace troupe::core {

void convert(const Tensor& from, Tensor& to) {
  for (int64_t i = 0; i < from.size(); ++i) {
    if (is_float(from.type()))
      set_number(to, i, number_at(from, i));
    else
      set_integer(to, i, integer_at(from, i));
  }
}

Tensor converted(const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  convert(tensor, result);
  return result;
}

}  // namespace troupe::core
