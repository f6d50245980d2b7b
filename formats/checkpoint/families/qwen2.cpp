// Llama with biases, and perhaps with a window in its later layers. Qwen2.5 is the same.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_qwen2(Config config) {
  config.add_defaults({{"sliding_window", 4096}});
  if (config.flag("use_sliding_window"))
    default_layer_types(config, kSlidingLayer, [&](int64_t layer) {
      return layer >= config.count("max_window_layers", 28);
    });
  return plain_decoder(config);
}

}  // namespace

Family qwen2_family() {
  return {"Qwen2", {"qwen2"}, {"qwen2"}, describe_qwen2};
}

}  // namespace troupe::core
