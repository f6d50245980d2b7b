#include "formats/checkpoint/encoders/text_settings.hpp"

#include <algorithm>

#include "formats/checkpoint/encoders/settings_file.hpp"
#include "formats/checkpoint/encoders/torch_activation.hpp"

namespace troupe::core {
namespace {

// A Transformer module can be told to give something else than its last layer's tokens, and to
// override the model's settings or the tokenizer's.
void expect_plain_transformer(const Config& config, bool classifies) {
  config.expect("transformer_task", classifies ? "sequence-classification" : "feature-extraction");
  config.expect("module_output_name", classifies ? "scores" : "token_embeddings");
  const Config text = config.section("modality_config").section("text");
  text.expect("method", "forward");
  text.expect("method_output_name", classifies ? "logits" : "last_hidden_state");
  for (const char* overrides : {"model_args", "model_kwargs", "config_args", "config_kwargs",
                                "tokenizer_args", "processor_kwargs", "processing_kwargs"})
    config.expect(overrides, Json::object());
}

// A tokenizer without a limit says 1e30.
int64_t tokenizers_longest_input(const std::filesystem::path& folder, int64_t most) {
  return with_settings_of(folder / "tokenizer_config.json", [&](const Config& config) {
    return config.number("model_max_length", most) < most ? config.size("model_max_length") : most;
  });
}

void read_prompts(const Config& config, TextSettings& settings) {
  const Config prompts = config.section("prompts");
  for (const auto& prompt : prompts.json().items())
    settings.prompts[prompt.key()] = prompts.text(prompt.key(), "");
  settings.default_prompt = config.text("default_prompt_name", "");
  if (!settings.default_prompt.empty() && !settings.prompts.contains(settings.default_prompt))
    config.refuse("default_prompt_name");
}

// Where sentence-transformers kept it before it had a file of its own for rerankers.
std::string models_score_activation(const Config& model, int64_t labels) {
  const Config section = model.section("sentence_transformers");
  if (section.has("activation_fn")) return torch_activation_in(section, "activation_fn");
  const std::string oldest = "sbert_ce_default_activation_function";
  if (model.has(oldest)) return torch_activation_in(model, oldest);
  return labels == 1 ? "Sigmoid" : "Identity";
}

}  // namespace

TextSettings read_text_settings(const std::filesystem::path& folder, const Config& model,
                                int64_t longest_sequence, int64_t labels) {
  TextSettings settings;
  with_settings_of(folder / "sentence_bert_config.json", [&](const Config& config) {
    expect_plain_transformer(config, labels != 0);
    settings.longest_input = std::min(config.size("max_seq_length", 0), longest_sequence);
    settings.lowers_case = config.flag("do_lower_case");
  });
  if (settings.longest_input == 0)
    settings.longest_input = tokenizers_longest_input(folder, longest_sequence);

  if (labels != 0) settings.score_activation = models_score_activation(model, labels);
  with_settings_of(folder / "config_sentence_transformers.json", [&](const Config& config) {
    read_prompts(config, settings);
    if (labels != 0 && config.has("activation_fn"))
      settings.score_activation = torch_activation_in(config, "activation_fn");
  });
  return settings;
}

}  // namespace troupe::core
