#include "compute/kernels/indexing.hpp"

#include <cstring>

#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

[[noreturn]] void refuse_index(int64_t index, int64_t size) {
  throw InputError("index {} is out of range for an axis of size {}", index, size);
}

inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) refuse_index(index, size);
  return index < 0 ? index + size : index;
}

// With a constant size, a copy is one load and one store.
template <size_t kBytes>
void take_bytes(const std::byte* from, const int64_t* positions, int64_t count, size_t bytes,
                std::byte* to) {
  const size_t size = kBytes != 0 ? kBytes : bytes;
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, from + positions[i] * size, size);
}

auto byte_taker(size_t bytes) {
  switch (bytes) {
    case 1:
      return take_bytes<1>;
    case 2:
      return take_bytes<2>;
    case 4:
      return take_bytes<4>;
    case 8:
      return take_bytes<8>;
    default:
      return take_bytes<0>;
  }
}

template <class T, class Function>
void combine_blocks(const Tensor& updates, const Tensor& positions, Function function, Tensor& to) {
  const int64_t block = updates.size() / positions.size();
  const T* update = updates.data<T>();
  for (int64_t position : positions.elements<int64_t>())
    for (T& element : std::span(to.mutable_data<T>() + position * block, block))
      element = function(element, *update++);
}

void combine_numbers(const Tensor& updates, const Tensor& positions, Combine combine, Tensor& to) {
  const bool is_logic = to.type() == kBool;
  if (is_logic && combine == Combine::kAdd) combine = Combine::kMax;
  with_numeric_type(is_logic ? kUint8 : to.type(), [&]<class T>() {
    if (combine == Combine::kAdd)
      combine_blocks<T>(updates, positions, arithmetic::add, to);
    else if (combine == Combine::kMultiply)
      combine_blocks<T>(updates, positions, arithmetic::multiply, to);
    else if (combine == Combine::kMax)
      combine_blocks<T>(updates, positions, arithmetic::maximum, to);
    else
      combine_blocks<T>(updates, positions, arithmetic::minimum, to);
  });
}

}  // namespace

Tensor axis_positions(const Tensor& indices, int64_t size) {
  Tensor positions = converted(indices, kInt64);
  bool any_negative = false;
  for (int64_t index : positions.elements<int64_t>())
    any_negative |= checked_index(index, size) != index;
  if (!any_negative) return positions;
  positions = positions.clone();
  for (int64_t& index : positions.mutable_elements<int64_t>()) index = checked_index(index, size);
  return positions;
}

Tensor element_positions(const Tensor& indices, const Shape& data, int64_t axis) {
  const Tensor wide = converted(indices, kInt64);
  const Shape strides = data.strides();
  Walk walk;
  for (int64_t k = 0; k < data.rank(); ++k) walk.add({wide.dim(k), {k == axis ? 0 : strides[k]}});
  Tensor positions(kInt64, wide.shape());
  walk.visit_in_parallel(2, [&](const Walk::Offsets& offsets, int64_t first, int64_t count) {
    const int64_t* from = wide.data<int64_t>() + first;
    int64_t* to = positions.mutable_data<int64_t>() + first;
    const int64_t origin = offsets[0];
    const int64_t step = walk.innermost().strides[0];
    const int64_t size = data[axis];
    const int64_t stride = strides[axis];
    for (int64_t i = 0; i < count; ++i)
      to[i] = origin + i * step + checked_index(from[i], size) * stride;
  });
  return positions;
}

Tensor tuple_positions(const Tensor& indices, const Shape& data, int64_t batch_axes) {
  const Tensor wide = converted(indices, kInt64);
  const int64_t last_axis = batch_axes + wide.dim(-1);
  const int64_t batches = wide.shape().product(0, batch_axes);
  const int64_t per_batch = wide.shape().product(batch_axes, wide.rank() - 1);
  Tensor positions(kInt64, {batches, per_batch});
  if (positions.size() == 0) return positions;
  const int64_t* index = wide.data<int64_t>();
  int64_t* next = positions.mutable_data<int64_t>();
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t i = 0; i < per_batch; ++i) {
      int64_t position = batch;
      for (int64_t axis = batch_axes; axis < last_axis; ++axis)
        position = position * data[axis] + checked_index(*index++, data[axis]);
      *next++ = position;
    }
  }
  return positions;
}

void take_blocks(const Tensor& from, const Tensor& positions, int64_t groups, Tensor& to) {
  if (to.size() == 0) return;
  const int64_t count = positions.size();
  const int64_t block = to.size() / (groups * count);
  const int64_t group_size = from.size() / groups;
  const size_t width = size_of(from.type());
  const auto take = byte_taker(block * width);
  parallel_for(groups * count, 1 + block * width * kCostOfByte, [&](int64_t begin, int64_t end) {
    int64_t first = begin % count;
    for (int64_t origin = begin / count * group_size; begin < end; origin += group_size) {
      const int64_t* wanted = positions.data<int64_t>() + first;
      const int64_t taken = std::min(count - first, end - begin);
      if (from.type() == kString)
        for (int64_t i = 0; i < taken; ++i)
          copy_elements(from, origin + wanted[i] * block, to, (begin + i) * block, block);
      else
        take(from.data() + origin * width, wanted, taken, block * width,
             to.mutable_data() + begin * block * width);
      begin += taken;
      first = 0;
    }
  });
}

void put_blocks(const Tensor& updates, const Tensor& positions, Combine combine, Tensor& to) {
  if (updates.size() == 0) return;
  if (combine == Combine::kReplace) {
    const int64_t block = updates.size() / positions.size();
    with_storage_type(to.type(), [&]<class T>() {
      const T* update = updates.data<T>();
      T* target = to.mutable_data<T>();
      for (int64_t position : positions.elements<int64_t>()) {
        if (block == 1)
          target[position] = *update;
        else
          std::copy_n(update, block, target + position * block);
        update += block;
      }
    });
  } else if (is_narrow_float(to.type())) {
    Tensor wide = converted(to, kFloat32);
    combine_numbers(converted(updates, kFloat32), positions, combine, wide);
    convert(wide, to);
  } else {
    combine_numbers(updates, positions, combine, to);
  }
}

}  // namespace troupe::core
