#pragma once

#include <string>
#include <vector>

#include "analysis/context.hpp"

namespace troupe::core {

// Throws, with the chain of calls that leads there, if the program is malformed or every request
// would fail. Returns warnings.
std::vector<std::string> diagnose(const Program& program, const Contexts& contexts);

bool is_supported(const Node& node);

// Throws one error that lists every operator that Troupe does not have.
void expect_supported_operators(const Program& program);

}  // namespace troupe::core
