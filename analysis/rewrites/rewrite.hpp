#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "graph/program.hpp"

namespace troupe::core {

// How often each rewrite applied, by name. Those that never did are left out.
using RewriteCounts = std::map<std::string, int64_t>;

// Applies every rewrite to every function of a program whose facts are known.
RewriteCounts rewrite(Program& program);

}  // namespace troupe::core
