#pragma once

#include <functional>
#include <string>

#include "formats/checkpoint/config.hpp"
#include "formats/checkpoint/decoder/description.hpp"

// What most families have in common, and read from the same settings.
namespace troupe::core {

inline constexpr const char* kFullLayer = "full_attention";
inline constexpr const char* kSlidingLayer = "sliding_attention";
inline constexpr const char* kLinearLayer = "linear_attention";

int64_t layer_count(const Config& config);

// Sets "layer_types" unless it is there: `type` for the chosen layers, and full attention else.
void default_layer_types(Config& config, const std::string& type,
                         const std::function<bool(int64_t layer)>& is_chosen);
// The same for a model in which every layer has the window, if there is one.
void default_to_sliding_layers(Config& config);

// Llama's decoder, with the windows that "layer_types" asks for. Layers of `further_type`, if that
// is given, are for the caller to describe.
DecoderDescription plain_decoder(const Config& config, const std::string& further_type = "");

// A softmax chooses among them. They have the dense size, unless the settings give them their own.
ExpertsDescription plain_experts(const Config& config);
void replace_dense(LayerDescription& layer, const ExpertsDescription& experts);

// The converter to GGUF reorders the queries and keys of some families for this.
void pair_neighbours(DecoderDescription& decoder);

}  // namespace troupe::core
