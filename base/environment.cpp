#include "base/environment.hpp"

#include <cstdlib>
#include <fstream>

namespace troupe::core {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> boot_id() {
  std::string id;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> id)) return std::nullopt;
  return id;
}

}  // namespace troupe::core
