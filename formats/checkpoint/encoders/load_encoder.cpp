#include "formats/checkpoint/encoders/load_encoder.hpp"

#include <algorithm>

#include "formats/checkpoint/encoders/encoder_program.hpp"

namespace troupe::core {
namespace {

int64_t label_count(const Config& config) {
  const int64_t named = std::ssize(config.section("id2label").json());
  return config.size("num_labels", named == 0 ? 2 : named);
}

// A head that was for pre-training is left out. Any other is what its model is for.
EncoderHead named_head(const Config& config) {
  if (config["architectures"].empty()) return BareEncoder();
  const Config named("architectures", config.list("architectures", 1)[0]);
  const std::string name = named.text("architectures");
  if (name.ends_with("ForSequenceClassification")) return SequenceClassifier{label_count(config)};
  for (const char* ending : {"Model", "ForMaskedLM", "ForPreTraining"})
    if (name.ends_with(ending)) return BareEncoder();
  throw ModelError(
      "the architecture \"{}\" is not supported\n"
      "  hint: an encoder loads bare, with a pooling, or with a head that classifies sequences",
      printable(name));
}

// A tensor that nothing has used stands for arithmetic that is missing. A pooling takes the place
// of whatever head the checkpoint had.
void refuse_unused_tensors(const CheckpointWeights& weights, bool is_pooled) {
  for (const std::string& name : weights.unused()) {
    const bool is_buffer = name.ends_with(".position_ids") || name.ends_with(".token_type_ids");
    const bool is_for_pretraining = name.starts_with("cls.") || name.starts_with("lm_head.") ||
                                    name.find("pooler.dense.") != std::string::npos;
    const bool is_head = name.starts_with("classifier.") || name.starts_with("qa_outputs.");
    if (!is_buffer && !is_for_pretraining && !(is_pooled && is_head))
      throw ModelError("tensor \"{}\" has no use in this family, as far as it is implemented",
                       printable(name));
  }
}

}  // namespace

LoadedCheckpoint load_encoder(const EncoderFamily& family, const Config& config,
                              const std::filesystem::path& model_file, TensorList list) {
  const EncoderDescription encoder = family.describe(config);
  const std::optional<SentenceModules> modules = read_sentence_modules(model_file, list);
  const EncoderHead head = modules ? *modules : named_head(config);
  const auto* classifier = std::get_if<SequenceClassifier>(&head);
  CheckpointWeights weights(std::move(list), config["quantization_config"]);
  LoadedCheckpoint loaded = {
      .program = encoder_program(encoder, head, Padding::kComputed, weights),
      .summary = {.family = std::string(family.name),
                  .format = "safetensors",
                  .layers = encoder.layers,
                  .files = weights.list().files,
                  .encoder = EncoderSummary{
                      .vocabulary = encoder.vocabulary,
                      .longest_sequence = encoder.longest_sequence(),
                      .text = read_text_settings(model_file.parent_path(), config,
                                                 encoder.longest_sequence(),
                                                 classifier == nullptr ? 0 : classifier->labels)}}};
  if (!std::holds_alternative<BareEncoder>(head))
    loaded.summary.encoder->without_padding =
        std::make_shared<const Program>(encoder_program(encoder, head, Padding::kSkipped, weights));
  refuse_unused_tensors(weights, modules.has_value());
  loaded.summary.count_used(weights);
  return loaded;
}

}  // namespace troupe::core
