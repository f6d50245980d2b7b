#include "api/plan_views.hpp"

#include <algorithm>
#include <map>

namespace troupe::core {

std::vector<ArrowBundle> bundled(const Json& arrows) {
  std::vector<ArrowBundle> bundles;
  std::map<std::pair<std::string, int>, size_t> places;
  for (const Json& arrow : arrows) {
    ArrowBundle empty{arrow["branch"], arrow["actor"], arrow["worker"]};
    const auto [place, is_new] = places.try_emplace({empty.branch, empty.actor}, bundles.size());
    if (is_new) bundles.push_back(std::move(empty));
    bundles[place->second].values.push_back(arrow["value"]);
    bundles[place->second].bytes += arrow["bytes"].get<double>();
  }
  return bundles;
}

std::vector<std::string> most_frequent_first(const Json& counts) {
  std::multimap<int64_t, std::string, std::greater<>> sorted;
  for (const auto& [name, count] : counts.items()) sorted.emplace(count.get<int64_t>(), name);
  std::vector<std::string> items;
  items.reserve(sorted.size());
  for (const auto& [count, name] : sorted)
    items.push_back(count == 1 ? name : fmt::format("{} x{}", name, count));
  return items;
}

std::string speed_text(const Json& predicted) {
  const double rate = predicted["requests_per_second"];
  return fmt::format("{} for one request, {} requests a second under load",
                     quantity(predicted["latency_seconds"], "s"),
                     rate >= 100 ? fmt::format("{:.0f}", rate) : fmt::format("{:.3g}", rate));
}

std::string worker_title(const Json& plan, int worker) {
  const std::string address = plan["workers"][worker]["address"];
  return fmt::format("worker {}{}", worker, address.empty() ? "" : " at " + address);
}

}  // namespace troupe::core
