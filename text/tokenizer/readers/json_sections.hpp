#pragma once

#include "base/error.hpp"
#include "base/printable.hpp"
#include "text/tokenizer/pipeline.hpp"
#include "text/tokenizer/readers/json_value.hpp"

// Each of these reads one section of a tokenizer.json into the parts.
namespace troupe::core::tokenization {

void read_normalizer(JsonValue section, Parts& parts);
void read_pre_tokenizer(JsonValue section, Parts& parts);
void read_model(JsonValue section, Parts& parts);
void read_post_processor(JsonValue section, Parts& parts);
void read_decoder(JsonValue section, Parts& parts);

// Visits the section itself or, if it is a Sequence, the steps in its member `list`.
void for_each_step(JsonValue section, std::string_view list,
                   FunctionRef<void(std::string_view type, JsonValue step)> visit);

inline ModelError unsupported(std::string_view what, std::string_view name) {
  return ModelError("the {} \"{}\" is not supported", what, printable(name));
}

// The options of a Metaspace, which is both a pre-tokenizer and a decoder.
struct Metaspace {
  std::string replacement;
  std::optional<PrefixedWords> prefixed_words;
  bool splits = true;
};

Metaspace read_metaspace(JsonValue step);

}  // namespace troupe::core::tokenization
