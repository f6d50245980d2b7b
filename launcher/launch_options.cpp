#include "launcher/launch_options.hpp"

#include <algorithm>

namespace troupe::core {

double Tenancy::part_of(double memory_bytes) const {
  if (all_bytes == 0) return part_of_rest;
  const double rest = std::max(memory_bytes - all_bytes, 0.0);
  return (own_bytes + rest * part_of_rest) / (all_bytes + rest);
}

int32_t LaunchOptions::worker_count() const {
  return std::max<int32_t>({1, local_workers, static_cast<int32_t>(workers.size())});
}

std::vector<std::string> LaunchOptions::addresses() const {
  std::vector<std::string> addresses = workers;
  for (int i = 0; i < local_workers; ++i) addresses.push_back(fmt::format("local-{}", i));
  return addresses;
}

ListWorkers LaunchOptions::names() const {
  return workers_now ? workers_now : [names = addresses()] { return names; };
}

}  // namespace troupe::core
