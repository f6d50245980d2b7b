#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "compute/kernels/broadcast.hpp"

// Row loops made from generic functions of single elements.
namespace troupe::core {

// A row loop for each element type that a function takes; null for the rest.
class LoopsByType {
 public:
  RowLoop operator[](ElementType type) const { return loops_[static_cast<size_t>(type)]; }
  RowLoop& operator[](ElementType type) { return loops_[static_cast<size_t>(type)]; }

 private:
  std::array<RowLoop, static_cast<size_t>(kInt2) + 1> loops_ = {};
};

// The loop for a function that the compiler can vectorise.
template <class Function, class... In>
void vectorised_row(const RowInput* in, void* out, int64_t count) {
  map_row<std::invoke_result_t<Function, In...>, In...>(in, out, count, Function());
}

// The loop for any other function, or for a rare type: it takes a fraction of the time to compile.
template <class Function, class... In>
void plain_row(const RowInput* in, void* out, int64_t count) {
  auto* results = static_cast<std::invoke_result_t<Function, In...>*>(out);
  [&]<size_t... kInput>(std::index_sequence<kInput...>) {
    const RowInput operands[] = {in[kInput]...};
    for (int64_t i = 0; i < count; ++i)
      results[i] = Function()(operands[kInput].template as<In>()[i * operands[kInput].step]...);
  }(std::index_sequence_for<In...>());
}

template <class... Types>
struct TypeList {};

// float32 has no place in these lists: most functions have a FloatRow for it.
using DoubleOnly = TypeList<double>;
using UnsignedTypes = TypeList<uint8_t, uint16_t, uint32_t, uint64_t>;
using SignedTypes = TypeList<double, int8_t, int16_t, int32_t, int64_t>;
using NumberTypes =
    TypeList<double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;

// Stands for the element type among the operands of a function.
struct Element;

template <class Listed, class T>
using OperandType = std::conditional_t<std::is_same_v<Listed, Element>, T, Listed>;

template <class... In, class Function, class... Types>
LoopsByType plain_rows(TypeList<Types...>, Function, LoopsByType loops = {}) {
  const auto add = [&]<class T>() {
    loops[kTypeOf<T>] = plain_row<Function, OperandType<In, T>...>;
  };
  (add.template operator()<Types>(), ...);
  return loops;
}

template <class... In, class Function, class... Types>
LoopsByType vectorised_rows(TypeList<Types...>, Function, LoopsByType loops = {}) {
  const auto add = [&]<class T>() {
    loops[kTypeOf<T>] = vectorised_row<Function, OperandType<In, T>...>;
  };
  (add.template operator()<Types>(), ...);
  return loops;
}

// For every number but float32, vectorised where the oldest processors gain by it.
template <class... In, class Function>
LoopsByType numeric_rows(Function function) {
  using Others = TypeList<int8_t, int16_t, int64_t, uint16_t, uint32_t, uint64_t>;
  return vectorised_rows<In...>(TypeList<double, int32_t, uint8_t>(), function,
                                plain_rows<In...>(Others(), function));
}

// For a function whose bits are the same for signed and for unsigned integers.
template <class... In, class Function>
LoopsByType signless_rows(Function function, LoopsByType loops = {}) {
  loops = vectorised_rows<In...>(UnsignedTypes(), function, loops);
  loops[kInt8] = loops[kUint8];
  loops[kInt16] = loops[kUint16];
  loops[kInt32] = loops[kUint32];
  loops[kInt64] = loops[kUint64];
  return loops;
}

}  // namespace troupe::core
