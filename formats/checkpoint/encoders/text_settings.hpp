#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "formats/checkpoint/config.hpp"

namespace troupe::core {

// What sentence-transformers does to a text before an encoder's program, and to its logits after.
struct TextSettings {
  int64_t longest_input = 0;  // in tokens, with the special ones; it cuts a longer text
  bool lowers_case = false;   // before the tokenizer's own steps
  std::map<std::string, std::string> prompts;  // by name; one goes before the text
  std::string default_prompt;                  // a name, or empty for none
  std::string score_activation;                // an ONNX operator; empty without logits
};

// `labels` is 0 unless the model is a classifier.
TextSettings read_text_settings(const std::filesystem::path& folder, const Config& model,
                                int64_t longest_sequence, int64_t labels);

}  // namespace troupe::core
