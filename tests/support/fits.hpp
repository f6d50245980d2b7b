#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/value.hpp"
#include "graph/fact.hpp"

namespace troupe::core {

// What the fact says that is not true of the value, if anything. A size with a symbol that is not
// among `symbols` fits anything.
std::optional<std::string> misfit(const Value& value, const Fact& fact,
                                  const std::map<std::string, int64_t>& symbols);

}  // namespace troupe::core
