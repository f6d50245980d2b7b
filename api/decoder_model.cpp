#include "api/decoder_model.hpp"

#include "formats/model_config.hpp"

namespace troupe::core {
namespace {

std::optional<ElementType> page_type_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  if (name == "f32") return kFloat32;
  if (name == "f16") return kFloat16;
  if (name == "int8") return kInt8;
  throw InputError("kv_cache is \"{}\", not f32|f16|int8", name);
}

}  // namespace

DecoderModel decoder_of(const Model& model) {
  const LoadedModel& loaded = *Access::inner(model);
  if (loaded.step) return &*loaded.step;
  if (loaded.checkpoint)
    throw ModelError(
        "cannot generate with this model: {} is an encoder, for embedding or reranking",
        loaded.checkpoint->family);
  return &loaded.program;
}

GenerationSettings settings_for(const Model& model, const GeneratorOptions& options) {
  const std::filesystem::path& file = Access::inner(model)->file;
  return {.max_context = options.max_context,
          .streams = options.streams,
          .configured_context = file.empty() ? std::nullopt : configured_context(file),
          .page_type = page_type_named(options.kv_cache),
          .speculates = options.speculation};
}

}  // namespace troupe::core
