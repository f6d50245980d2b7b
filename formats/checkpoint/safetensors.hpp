#pragma once

#include <filesystem>

#include "formats/checkpoint/tensor_list.hpp"

namespace troupe::core {

// Whether a path is named as a .safetensors file is, or as the index of several.
bool is_safetensors(const std::filesystem::path& path);
// Whether a folder has model.safetensors, or an index of shards.
bool has_safetensors(const std::filesystem::path& folder);

// The headers of such a folder, of an index, or of one .safetensors file. No weight is read.
TensorList read_safetensors(const std::filesystem::path& path);

}  // namespace troupe::core
