#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "base/function_ref.hpp"
#include "base/tensor.hpp"

namespace troupe::core {

// One input of a row of element-wise work.
struct RowInput {
  const void* data;
  int64_t step;  // 1, or 0 where one element stands for the whole row

  template <class T>
  const T* as() const {
    return static_cast<const T*>(data);
  }
};

// Makes `count` consecutive elements from its operands. `out` may be where one of them is.
using RowLoop = void (*)(const RowInput* in, void* out, int64_t count);
using RowCallback = FunctionRef<void(const RowInput*, void*, int64_t)>;

// Fills `out` row by row, over threads, from up to eight inputs that broadcast to its shape.
void map_rows(Tensor& out, std::span<const Tensor* const> in, double cost_each, RowCallback row);

// An operand, read in blocks of a fixed size, which the compiler can vectorise.
template <class T>
class BlockReader {
 public:
  static constexpr int64_t kBlock = 32;

  explicit BlockReader(const RowInput& operand) : data_(operand.as<T>()), step_(operand.step) {
    if (step_ == 0) std::fill_n(repeated_, kBlock, *data_);
  }

  const T* block_at(int64_t index) const { return step_ == 0 ? repeated_ : data_ + index; }

 private:
  const T* data_;
  int64_t step_;
  T repeated_[kBlock];
};

template <class... In, class Out, class Function, size_t... kInput>
void map_row(const RowInput* in, Out* out, int64_t count, const Function& function,
             std::index_sequence<kInput...>) {
  constexpr int64_t kBlock = BlockReader<Out>::kBlock;
  int64_t i = 0;
  if (count >= kBlock) {
    const std::tuple<BlockReader<In>...> readers(in[kInput]...);
    for (; i + kBlock <= count; i += kBlock) {
      const std::tuple blocks(std::get<kInput>(readers).block_at(i)...);
      Out results[kBlock];
      for (int64_t k = 0; k < kBlock; ++k) results[k] = function(std::get<kInput>(blocks)[k]...);
      std::memcpy(out + i, results, sizeof(results));
    }
  }
  for (; i < count; ++i) out[i] = function(in[kInput].template as<In>()[i * in[kInput].step]...);
}

// The row loop of a function of numbers of the types In.
template <class Out, class... In, class Function>
void map_row(const RowInput* in, void* out, int64_t count, const Function& function) {
  map_row<In...>(in, static_cast<Out*>(out), count, function, std::index_sequence_for<In...>());
}

// out = function(a, b), for tensors of numbers of type T.
template <class T, class Function>
void map_broadcast(Tensor& out, const Tensor& a, const Tensor& b, const Function& function) {
  const Tensor* inputs[] = {&a, &b};
  map_rows(out, inputs, 1, [&](const RowInput* in, void* row, int64_t count) {
    map_row<std::invoke_result_t<Function, T, T>, T, T>(in, row, count, function);
  });
}

}  // namespace troupe::core
