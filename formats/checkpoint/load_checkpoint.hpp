#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "graph/step_form.hpp"

namespace troupe::core {

// What a checkpoint's headers say of it.
struct CheckpointSummary {
  std::string family;
  std::string format;              // "safetensors" or "GGUF"
  std::vector<std::string> types;  // of its tensors, the one with the most elements first
  int64_t layers = 0;
  int64_t parameters = 0;  // of the text model
  int64_t bytes = 0;       // that those take in its files
  std::vector<std::filesystem::path> files;
};

struct LoadedCheckpoint {
  StepDecoder step;
  CheckpointSummary summary;
};

// A .safetensors file, the index of several, or a GGUF.
bool is_checkpoint(const std::filesystem::path& path);

// Reads no matrix.
LoadedCheckpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace troupe::core
