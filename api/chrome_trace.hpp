#pragma once

#include <filesystem>

#include "launcher/trace/timeline.hpp"

namespace troupe::core {

// In the JSON form of Chrome's Trace Event Format, which Perfetto reads.
void write_chrome_trace(const std::filesystem::path& path, const Timeline& timeline);

}  // namespace troupe::core
