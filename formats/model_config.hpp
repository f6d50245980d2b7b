#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/json.hpp"
#include "graph/sampling.hpp"

// What the files of Hugging Face and of ONNX Runtime's model builder say about a decoder. They lie
// beside the model's file, or one folder above an ONNX file, and the first that has an answer gives
// it. A GGUF answers for itself.
namespace troupe::core {

// Null if there is no such file.
Json read_json_file(const std::filesystem::path& path);
// The same, for a file that must hold an object.
Json read_config(const std::filesystem::path& path);

std::vector<int64_t> configured_stop_ids(const std::filesystem::path& model_file);
// The most tokens that the model is made for, with its prompt.
std::optional<int64_t> configured_context(const std::filesystem::path& model_file);

struct ConfiguredSampling {
  Sampling sampling;
  std::vector<int64_t> suppressed_ids;
};
// As generation_config.json asks transformers to sample. Throws for a setting that we lack.
ConfiguredSampling configured_sampling(const std::filesystem::path& model_file);

}  // namespace troupe::core
