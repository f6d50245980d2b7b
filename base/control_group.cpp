#include "base/control_group.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace troupe::core {
namespace {

namespace fs = std::filesystem;

// A mount shows a hierarchy from one of its groups down. In a container that is seldom the root.
struct GroupMount {
  fs::path top_group;
  fs::path folder;
  std::string options;  // in version 1, they name the controllers
  bool is_version_2;

  // Version 2 has one hierarchy, for which /proc/self/cgroup lists no controllers.
  bool shows(const std::string& controllers) const {
    if (controllers.empty()) return is_version_2;
    return (',' + options + ',').find(',' + controllers + ',') != std::string::npos;
  }
};

// The kernel writes a space or a backslash in a mount's path as \040 or \134.
std::string without_octal_escapes(std::string text) {
  constexpr size_t kLength = 4;
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at)
    text.replace(at, kLength, 1, static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)));
  return text;
}

std::vector<GroupMount> group_mounts(const fs::path& root) {
  std::vector<GroupMount> mounts;
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string unused;
    std::string top_group;
    std::string folder;
    std::istringstream(line) >> unused >> unused >> unused >> top_group >> folder;
    const std::string options = line.substr(line.rfind(' ') + 1);
    mounts.push_back({without_octal_escapes(top_group),
                      root / fs::path(without_octal_escapes(folder)).relative_path(), options,
                      line.substr(separator).starts_with(" - cgroup2 ")});
  }
  return mounts;
}

// No limit is "max", which reads as no number, or -1, or a huge number.
void lower_to_group(ControlGroupLimits& limits, const fs::path& folder) {
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"})
    if (int64_t bytes = 0; std::ifstream(folder / file) >> bytes && bytes > 0)
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);

  double quota = 0;
  double period = 0;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
}

void lower_along_path(ControlGroupLimits& limits, const GroupMount& mount, const fs::path& group) {
  fs::path folder = mount.folder;
  lower_to_group(limits, folder);
  for (const fs::path& name : group.lexically_relative(mount.top_group)) {
    if (name == "." || name == "..") return;
    lower_to_group(limits, folder /= name);
  }
}

}  // namespace

const ControlGroupLimits& ControlGroupLimits::of_this_process() {
  static const ControlGroupLimits limits = read("/");
  return limits;
}

ControlGroupLimits ControlGroupLimits::read(const fs::path& root) {
  ControlGroupLimits limits;
  const std::vector<GroupMount> mounts = group_mounts(root);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);)
    for (const GroupMount& mount : mounts)
      if (mount.shows(controllers)) lower_along_path(limits, mount, group);
  return limits;
}

int ControlGroupLimits::useful_threads(int threads) const {
  return static_cast<int>(std::min<double>(threads, std::ceil(cores)));
}

}  // namespace troupe::core
