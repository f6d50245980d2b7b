#include "compute/kernels/dot_instructions.hpp"

#include <atomic>

#include <hwy/detect_targets.h>
#include <sys/auxv.h>

namespace troupe::core {
namespace {

std::atomic<bool> dot_instructions_are_hidden = false;

}  // namespace

bool has_byte_dots([[maybe_unused]] int64_t target) {
  if (dot_instructions_are_hidden) return false;
#if HWY_ARCH_X86
  if (target == HWY_AVX2) return __builtin_cpu_supports("avxvnni");
  return target <= HWY_AVX3 && __builtin_cpu_supports("avx512vnni");
#elif HWY_ARCH_ARM_A64
  return target == HWY_NEON && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

bool has_bfloat16_dots([[maybe_unused]] int64_t target) {
  if (dot_instructions_are_hidden) return false;
#if HWY_ARCH_X86
  return target <= HWY_AVX3 && __builtin_cpu_supports("avx512bf16");
#elif HWY_ARCH_ARM_A64
  return target == HWY_NEON && (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

void hide_dot_instructions(bool are_hidden) {
  dot_instructions_are_hidden = are_hidden;
}

}  // namespace troupe::core
