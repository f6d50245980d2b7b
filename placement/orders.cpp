#include "placement/orders.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "placement/costs.hpp"

namespace troupe::core {
namespace {

constexpr size_t kMostPermutedWorkers = 4;

// Links of one grade differ by less than measurements do.
double grade_of(const LinkProfile& link) {
  constexpr Traffic kTypicalMessage = {100e3, 1};
  return std::round(std::log(delay_seconds(kTypicalMessage, link)));
}

// Equal for orders that would be cut alike.
std::vector<double> character_of(const Team& order, const ClusterProfile& cluster,
                                 const Cutter& cutter) {
  std::vector<double> figures;
  for (size_t i = 0; i < order.size(); ++i) {
    figures.push_back(cutter.has_pins() ? order[i] : cutter.seconds_alone(order[i]));
    figures.push_back(usable_bytes(cluster.workers[order[i]]));
    figures.push_back(grade_of(cluster.launcher_links[order[i]]));
    if (i > 0) figures.push_back(grade_of(cluster.links[order[i - 1]][order[i]]));
  }
  return figures;
}

Team by_speed(Team team, const Cutter& cutter) {
  std::ranges::sort(
      team, {}, [&](int32_t worker) { return std::pair(cutter.seconds_alone(worker), worker); });
  return team;
}

}  // namespace

Team along_best_links(Team team, const ClusterProfile& cluster, const Cutter& cutter) {
  team = by_speed(std::move(team), cutter);
  for (auto last = team.begin(); team.end() - last > 1; ++last) {
    const auto nearest = std::ranges::min_element(last + 1, team.end(), {}, [&](int32_t worker) {
      return grade_of(cluster.links[*last][worker]);
    });
    std::rotate(last + 1, nearest, nearest + 1);
  }
  return team;
}

std::vector<Team> orders_to_try(const Team& team, const ClusterProfile& cluster,
                                const Cutter& cutter) {
  std::vector<Team> orders;
  std::set<std::vector<double>> characters;
  const auto add = [&](const Team& order) {
    if (characters.insert(character_of(order, cluster, cutter)).second) orders.push_back(order);
  };
  add(team);
  Team order = team;
  if (team.size() <= kMostPermutedWorkers) {
    for (std::ranges::next_permutation(order); order != team; std::ranges::next_permutation(order))
      add(order);
    return orders;
  }
  add(by_speed(team, cutter));
  add(along_best_links(team, cluster, cutter));
  std::ranges::sort(order, {}, [&](int32_t worker) {
    return std::pair(-usable_bytes(cluster.workers[worker]), worker);
  });
  add(order);
  // The largest weights are often at the two ends: an embedding, and the product that undoes it.
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  add(order);
  return orders;
}

}  // namespace troupe::core
