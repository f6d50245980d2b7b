#include "base/descriptor_limit.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/descriptor.hpp"

namespace troupe::core {
namespace {

rlimit descriptor_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files;
}

}  // namespace

int64_t raise_descriptor_limit() {
  // The hard limit may be a billion, and some children close every number below their limit.
  constexpr rlim_t kEnough = 65'536;
  rlimit files = descriptor_limit();
  files.rlim_cur = std::clamp(kEnough, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  return descriptor_limit().rlim_cur;
}

// A new descriptor gets the lowest number that is free.
bool is_short_of_descriptors() {
  constexpr rlim_t kHandful = 8;
  const Descriptor probe(eventfd(0, EFD_CLOEXEC));
  return !probe || probe.get() + kHandful >= descriptor_limit().rlim_cur;
}

std::string descriptor_limit_remark() {
  return fmt::format("this process may open {} files; raise `ulimit -Hn`, or LimitNOFILE in a unit",
                     descriptor_limit().rlim_cur);
}

}  // namespace troupe::core
