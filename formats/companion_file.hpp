#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "graph/model_file.hpp"

namespace troupe::core {

// Opens a file that `source` names, which must lie in that file's folder. Messages call it `kind`,
// such as "external data".
std::shared_ptr<ModelFile> open_companion(const std::filesystem::path& source,
                                          const std::string& location, std::string_view kind);

// Throws if these are the bytes of a Git LFS pointer, which stands in for a file not yet fetched.
void refuse_lfs_pointer(std::string_view bytes);

}  // namespace troupe::core
