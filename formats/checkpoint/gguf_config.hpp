#pragma once

#include "formats/checkpoint/checkpoint_weights.hpp"
#include "formats/checkpoint/config.hpp"
#include "formats/checkpoint/gguf.hpp"

namespace troupe::core {

// A GGUF's metadata as config.json would have it. Each setting is there under its own name too,
// less the architecture's: "llama.block_count" gives "block_count".
Config gguf_config(const Gguf& gguf);

// Adds the settings that a GGUF gives only by its tensors.
void add_tensor_settings(Config& config, CheckpointWeights& weights);

// The tokens that end an answer.
std::vector<int64_t> gguf_stop_ids(const Gguf& gguf);

}  // namespace troupe::core
