#include "text/tokenizer/readers/json_sections.hpp"

namespace troupe::core::tokenization {
namespace {

// Text can be streamed only if a decoder's steps come in this order.
enum class DecoderStage { kRewriting, kBytesRead, kJoined, kStripped };

Decoding::Rewrite rewrite_of(std::string_view type, JsonValue step) {
  if (type == "WordPiece")
    return join_word_pieces(std::string(step["prefix"].string()), step["cleanup"].boolean());
  if (type == "Metaspace") {
    const Metaspace metaspace = read_metaspace(step);
    return restore_spaces(metaspace.replacement, metaspace.prefixed_words.has_value());
  }
  if (const auto text = type == "Replace" ? step["pattern"].find("String") : std::nullopt)
    return replace_in_tokens(std::string(text->string()), std::string(step["content"].string()));
  throw unsupported("decoder", type == "Replace" ? "Replace by a Regex" : type);
}

// Gives the stage after the step.
DecoderStage read_decoder_step(std::string_view type, JsonValue step, DecoderStage stage,
                               Decoding& decoding) {
  if (type == "Fuse") return std::max(stage, DecoderStage::kJoined);
  if (type == "Strip" && stage == DecoderStage::kJoined) {
    if (step["content"].string() != " " || step["stop"].integer() != 0)
      throw unsupported("decoder", "Strip of more than leading spaces");
    decoding.dropped_spaces = std::max<int64_t>(step["start"].integer(), 0);
    return DecoderStage::kStripped;
  }
  if (stage != DecoderStage::kRewriting)
    throw ModelError("the decoder \"{}\" is not supported so late in a Sequence", printable(type));
  if (type == "ByteLevel") {
    decoding.bytes = Decoding::Bytes::kLetters;
    return DecoderStage::kJoined;
  }
  if (type == "ByteFallback") {
    decoding.bytes = Decoding::Bytes::kFallback;
    return DecoderStage::kBytesRead;
  }
  decoding.rewrites.push_back(rewrite_of(type, step));
  return stage;
}

}  // namespace

void read_decoder(JsonValue section, Parts& parts) {
  DecoderStage stage = DecoderStage::kRewriting;
  for_each_step(section, "decoders", [&](std::string_view type, JsonValue step) {
    stage = read_decoder_step(type, step, stage, parts.decoding);
  });
}

}  // namespace troupe::core::tokenization
