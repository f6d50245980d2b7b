#include "compute/simd_target.hpp"

#include <hwy/targets.h>

namespace troupe::core {

std::string simd_target() {
  return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

}  // namespace troupe::core
