#include "base/random_id.hpp"

#include <random>

namespace troupe::core {

uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1)(device);
}

}  // namespace troupe::core
