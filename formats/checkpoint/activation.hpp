#pragma once

#include <string>

#include "formats/checkpoint/config.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

// The operator for a setting such as hidden_act, as transformers names them.
Operation activation_in(const Config& config, const std::string& setting,
                        const std::string& fallback);

}  // namespace troupe::core
