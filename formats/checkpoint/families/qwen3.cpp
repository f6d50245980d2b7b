// Qwen2 with a norm on each head of queries and keys.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_qwen3(Config config) {
  config.add_defaults({{"head_dim", 128}});
  DecoderDescription decoder = qwen2_family().describe(std::move(config));
  for (LayerDescription& layer : decoder.layers) layer.attention().normalizes_heads = true;
  return decoder;
}

}  // namespace

Family qwen3_family() {
  return {"Qwen3", {"qwen3"}, {"qwen3"}, describe_qwen3};
}

}  // namespace troupe::core
