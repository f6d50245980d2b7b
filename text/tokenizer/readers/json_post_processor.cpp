#include "text/tokenizer/readers/json_sections.hpp"

namespace troupe::core::tokenization {
namespace {

using PartKind = FramePart::Kind;

Frame read_template(JsonValue pieces, JsonValue special_tokens) {
  constexpr size_t kMostParts = 64;
  Frame frame;
  pieces.for_each_item([&](JsonValue piece) {
    if (const std::optional<JsonValue> text = piece.find("Sequence")) {
      const PartKind kind =
          (*text)["id"].string() == "A" ? PartKind::kFirstText : PartKind::kSecondText;
      frame.push_back({.kind = kind, .type_id = (*text)["type_id"].integer()});
    } else {
      const JsonValue token = piece["SpecialToken"];
      special_tokens[token["id"].string()]["ids"].for_each_item([&](JsonValue id) {
        frame.push_back({.id = checked_id(id.integer()), .type_id = token["type_id"].integer()});
      });
    }
    if (frame.size() > kMostParts)
      throw ModelError("its post-processor has over {} parts", kMostParts);
  });
  if (frame.empty()) throw ModelError("its post-processor has an empty template");
  return frame;
}

Frames read_bert_frames(std::string_view type, JsonValue step) {
  const TokenId begin = checked_id(step["cls"].pair().second.integer());
  const TokenId separator = checked_id(step["sep"].pair().second.integer());
  const Frame single = {{.id = begin}, {.kind = PartKind::kFirstText}, {.id = separator}};
  Frame pair = single;
  const bool is_roberta = type == "RobertaProcessing";
  if (is_roberta) pair.push_back({.id = separator});
  const int64_t type_id = is_roberta ? 0 : 1;
  pair.push_back({.kind = PartKind::kSecondText, .type_id = type_id});
  pair.push_back({.id = separator, .type_id = type_id});
  return {single, pair};
}

Frames frames_of(std::string_view type, JsonValue step) {
  if (type == "BertProcessing" || type == "RobertaProcessing") return read_bert_frames(type, step);
  if (type != "TemplateProcessing") throw unsupported("post-processor", type);
  return {read_template(step["single"], step["special_tokens"]),
          read_template(step["pair"], step["special_tokens"])};
}

}  // namespace

void read_post_processor(JsonValue section, Parts& parts) {
  bool has_frames = false;
  for_each_step(section, "processors", [&](std::string_view type, JsonValue step) {
    // It only moves the tokens' offsets in the text.
    if (type == "ByteLevel") return;
    if (std::exchange(has_frames, true)) throw unsupported("second post-processor", type);
    parts.frames = frames_of(type, step);
  });
}

}  // namespace troupe::core::tokenization
