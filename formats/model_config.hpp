#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

// What the files of Hugging Face and of ONNX Runtime's model builder say about a decoder. They lie
// beside the model's file or one folder up, and the first that has an answer gives it.
namespace troupe::core {

std::vector<int64_t> configured_stop_ids(const std::filesystem::path& model_file);
// The most tokens that the model is made for, with its prompt.
std::optional<int64_t> configured_context(const std::filesystem::path& model_file);

}  // namespace troupe::core
