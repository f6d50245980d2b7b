// The plain decoder, which SmolLM and SmolLM2 are too.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_llama(Config config) {
  // GGUF calls Mistral and Mixtral by this name as well.
  if (is_from_gguf(config)) default_to_sliding_layers(config);
  const bool has_experts = is_from_gguf(config) && config.count("num_experts") > 0;
  DecoderDescription decoder =
      has_experts ? mixtral_family().describe(config) : plain_decoder(config);
  if (is_from_gguf(config)) pair_neighbours(decoder);
  return decoder;
}

}  // namespace

Family llama_family() {
  return {"Llama", {"llama"}, {"llama"}, describe_llama};
}

}  // namespace troupe::core
