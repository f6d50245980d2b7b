#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace troupe::core {

// Shows on standard error how many bytes of a large transfer are done. A terminal gets a bar that
// is redrawn; a log gets a line at each quarter.
std::function<void(int64_t done, int64_t total)> progress_bar(std::string label);

}  // namespace troupe::core
