#pragma once

#include "formats/checkpoint/config.hpp"
#include "formats/checkpoint/decoder/description.hpp"

namespace troupe::core {

// The RoPE settings of one type of layer, gathered from the old and the new places for them.
Config rotary_settings(const Config& config, const std::string& layer_type);

RotaryDescription describe_rotary(const Config& settings, int64_t head_size);

// By how much YaRN lengthens queries and keys, for a context that it stretches by `factor`.
double yarn_magnitude(double factor, double strength);

}  // namespace troupe::core
