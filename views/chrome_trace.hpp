#pragma once

#include <filesystem>

#include "views/aligned_trace.hpp"

namespace troupe::core {

// In the JSON form of Chrome's Trace Event Format, which Perfetto reads.
void write_chrome_trace(const std::filesystem::path& path, const AlignedTrace& trace);

}  // namespace troupe::core
