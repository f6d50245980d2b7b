#pragma once

#include <vector>

#include "placement/cuts.hpp"

namespace troupe::core {

// The orders of these workers that are worth cutting for, the given one first: all orders of a few,
// and of more those by speed, by memory and along the best links. No two are alike.
std::vector<Team> orders_to_try(const Team& team, const ClusterProfile& cluster,
                                const Cutter& cutter);

// The fastest worker first, and after each the one that is nearest to it.
Team along_best_links(Team team, const ClusterProfile& cluster, const Cutter& cutter);

}  // namespace troupe::core
