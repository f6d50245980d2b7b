#pragma once

#include <filesystem>
#include <iosfwd>
#include <string_view>

#include "base/function_ref.hpp"

namespace troupe::core {

// These throw an InputError that names the path and the system's reason.
void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write);
void write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace troupe::core
