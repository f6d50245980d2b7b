#pragma once

#include <string>
#include <vector>

#include "api/rendering.hpp"

// The text and the drawing of a plan, both read off its JSON, and what they share.
namespace troupe::core {

std::string plan_text(const Json& plan);
std::string plan_dot(const Json& plan);

// The arrows of one branch that lead to one actor.
struct ArrowBundle {
  std::string branch;
  int actor;
  int worker;
  std::vector<std::string> values;
  double bytes = 0;
};

std::vector<ArrowBundle> bundled(const Json& arrows);

// Such as "Add x3", from an object of names and counts.
std::vector<std::string> most_frequent_first(const Json& counts);

// Of a plan or one of its replicas.
std::string speed_text(const Json& predicted);
std::string worker_title(const Json& plan, int worker);

}  // namespace troupe::core
