#include "compute/ops/recurrent/head_memory.hpp"

#include <cmath>

#include "compute/kernels/gemm.hpp"
#include "compute/ops/recurrent/gate_math.hpp"

namespace troupe::core {
namespace {

void multiply_by_memory(const HeadMemory& memory, const float* keys, int64_t count, float* values,
                        const Epilogue& epilogue) {
  multiply_on_this_thread({.rows = count,
                           .depth = memory.key_size,
                           .columns = memory.value_size,
                           .left = {keys, memory.key_size},
                           .right = {memory.state, memory.value_size},
                           .out = values,
                           .out_stride = memory.value_size,
                           .epilogue = epilogue});
}

}  // namespace

void HeadMemory::decay(std::span<const float> logarithms) const {
  const int64_t count = logarithms.size() == 1 ? key_size * value_size : value_size;
  float* values = state;
  for (const float logarithm : logarithms) {
    const float factor = std::exp(logarithm);
    combine_units(values, count, [factor](float x) { return x * factor; }, values);
    values += count;
  }
}

void HeadMemory::store(const float* key, const float* value, float rate) const {
  multiply_on_this_thread({.rows = key_size,
                           .depth = 1,
                           .columns = value_size,
                           .left = {key, 1},
                           .right = {value, value_size},
                           .out = state,
                           .out_stride = value_size,
                           .epilogue = {.scale = rate, .residual = state}});
}

void HeadMemory::correct(const float* key, const float* value, float rate, float* room) const {
  multiply_by_memory(*this, key, 1, room, {.scale = -1, .column_bias = value});
  store(key, room, rate);
}

void HeadMemory::recall(const float* keys, int64_t count, float scale, float* values) const {
  multiply_by_memory(*this, keys, count, values, {.scale = scale});
}

}  // namespace troupe::core
