#pragma once

#include <cstdint>

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "compute/kernels/dot_instructions.hpp"

namespace troupe::core {

// Calls check() once for each SIMD target that this CPU can run, with kernels dispatched to it,
// and again without the instructions for dot products where the target has those.
template <class Check>
void on_every_simd_target(const Check& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
    if (!has_byte_dots(target)) continue;
    SCOPED_TRACE("without dot products");
    hide_dot_instructions(true);
    check();
    hide_dot_instructions(false);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace troupe::core
