#pragma once

#include <string>

#include "base/json.hpp"

namespace troupe::core {

// What `troupe inspect` prints, read off its JSON.
std::string inspection_text(const Json& json);
std::string checkpoint_text(const Json& json);

}  // namespace troupe::core
