// Some layers do not rotate, and only those may have a window.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_smollm3(Config config) {
  config.add_defaults({{"rope_theta", 2'000'000}, {"num_key_value_heads", 4}});
  // Despite its name, the list marks the layers that do.
  const auto rotates = [&](int64_t layer) {
    if (!config.has("no_rope_layers"))
      return (layer + 1) % config.size("no_rope_layer_interval", 4) != 0;
    const Json& mark = config.list("no_rope_layers", layer_count(config))[layer];
    return mark != 0 && mark != false;
  };
  if (config.flag("use_sliding_window"))
    default_layer_types(config, kSlidingLayer, std::not_fn(rotates));

  DecoderDescription decoder = plain_decoder(config);
  for (int64_t layer = 0; layer < layer_count(config); ++layer)
    if (!rotates(layer)) decoder.layers[layer].attention().rotary.reset();
  if (is_from_gguf(config)) pair_neighbours(decoder);
  return decoder;
}

}  // namespace

Family smollm3_family() {
  return {"SmolLM3", {"smollm3"}, {"smollm3"}, describe_smollm3};
}

}  // namespace troupe::core
