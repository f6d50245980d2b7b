#include "base/control_group.hpp"

#include <cmath>
#include <map>

#include <gtest/gtest.h>

#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

constexpr const char* kVersion2 = "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
constexpr const char* kVersion1 =
    "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "31 30 0:27 / /cg/set rw - cgroup cgroup rw,cpuset\n"
    "32 30 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 30 0:29 / /cg/memory rw - cgroup cgroup rw,memory\n";

TEST(ControlGroupLimits, AreTheLowestOnTheWayToTheRoot) {
  const struct {
    const char* why;
    const char* mounts;
    const char* groups;
    std::map<std::string, std::string> files;
    double cores;
    int64_t memory_bytes;
  } cases[] = {
      {"no groups", "", "", {}, INFINITY, INT64_MAX},
      {"no limits",
       kVersion2,
       "0::/a\n",
       {{"a/cpu.max", "max 100000\n"}, {"a/memory.max", "max\n"}, {"a/memory.high", "max\n"}},
       INFINITY,
       INT64_MAX},
      {"a container's own root",
       kVersion2,
       "0::/\n",
       {{"cpu.max", "150000 100000\n"}, {"memory.max", "900\n"}, {"memory.high", "700\n"}},
       1.5,
       700},
      {"ancestors count, and siblings do not",
       kVersion2,
       "0::/a/b:c\n",
       {{"a/cpu.max", "100000 50000\n"},
        {"a/b:c/cpu.max", "400000 100000\n"},
        {"a/b:c/memory.max", "800\n"},
        {"a/d/memory.max", "5\n"}},
       2,
       800},
      {"version 1, with a group for each controller",
       kVersion1,
       "4:memory:/m\n3:cpu,cpuacct:/c/d\n2:cpuset:/m\n0::/\n",
       {{"cpu,cpuacct/c/cpu.cfs_quota_us", "50000\n"},
        {"cpu,cpuacct/c/cpu.cfs_period_us", "100000\n"},
        {"cpu,cpuacct/c/d/cpu.cfs_quota_us", "-1\n"},
        {"cpu,cpuacct/c/d/cpu.cfs_period_us", "100000\n"},
        {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
        {"memory/m/memory.limit_in_bytes", "600\n"},
        {"memory/c/memory.limit_in_bytes", "5\n"}},
       0.5,
       600},
      {"a mount that starts below the root",
       "30 23 0:26 /pod\\134x2d1 /cg/a\\040b rw - cgroup2 cgroup2 rw\n",
       "0::/pod\\x2d1/job\n",
       {{"a b/cpu.max", "300000 100000\n"}, {"a b/job/memory.high", "400\n"}},
       3,
       400},
  };
  for (const auto& c : cases) {
    const ScratchFolder root;
    root.write("proc/self/mountinfo", c.mounts);
    root.write("proc/self/cgroup", c.groups);
    for (const auto& [name, text] : c.files) root.write("cg/" + name, text);
    const ControlGroupLimits limits = ControlGroupLimits::read(root.path());
    EXPECT_EQ(limits.cores, c.cores) << c.why;
    EXPECT_EQ(limits.memory_bytes, c.memory_bytes) << c.why;
  }
}

TEST(ControlGroupLimits, LeaveEnoughThreadsToUseTheQuotaUp) {
  const std::pair<double, int> cases[] = {{0.1, 1}, {2, 2}, {2.5, 3}, {100, 64}, {INFINITY, 64}};
  for (const auto& [cores, want] : cases)
    EXPECT_EQ(ControlGroupLimits{cores}.useful_threads(64), want) << cores;
}

}  // namespace
}  // namespace troupe::core
