#include "text/tokenizer/readers/json_sections.hpp"

namespace troupe::core::tokenization {
namespace {

// Old files do not name their model's type.
std::string_view model_type(JsonValue model) {
  if (const std::optional<JsonValue> type = model.find("type")) return type->string();
  if (model.find("merges")) return "BPE";
  if (model["vocab"].is_list()) return "Unigram";
  return model.find("continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}

SharedVocabulary read_ids_by_token(JsonValue vocab) {
  const auto vocabulary = std::make_shared<Vocabulary>();
  vocab.for_each_member([&](std::string_view token, JsonValue id) {
    vocabulary->add(token, checked_id(id.integer()));
  });
  return vocabulary;
}

TokenId read_unknown(JsonValue token, const Vocabulary& vocabulary) {
  const std::optional<TokenId> id = vocabulary.find(token.string());
  if (!id)
    throw ModelError("its unk_token \"{}\" is not in the vocabulary", printable(token.string()));
  return *id;
}

MergeRule read_merge(JsonValue merge) {
  if (merge.is_string()) return parse_merge_rule(merge.string());
  const auto [left, right] = merge.pair();
  return {left.string(), right.string()};
}

void read_bpe(JsonValue model, Parts& parts) {
  if (const auto dropout = model.find("dropout"); dropout && dropout->number() != 0)
    throw unsupported("BPE option", "dropout");
  for (const std::string_view option : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (!model.string_or(option, "").empty()) throw unsupported("BPE option", option);

  parts.vocabulary = read_ids_by_token(model["vocab"]);
  BpeOptions options{.falls_back_on_bytes = model.flag("byte_fallback", false),
                     .fuses_unknowns = model.flag("fuse_unk", false),
                     .takes_whole_words = model.flag("ignore_merges", false)};
  // Byte-level files name one that they lack, and never need.
  if (const auto unknown = model.find("unk_token"))
    options.unknown = parts.vocabulary->find(unknown->string());
  std::vector<MergeRule> rules;
  model["merges"].for_each_item([&](JsonValue merge) { rules.push_back(read_merge(merge)); });
  parts.model = bpe_by_rules(parts.vocabulary, rules, options);
}

void read_unigram(JsonValue model, Parts& parts) {
  const auto vocabulary = std::make_shared<Vocabulary>();
  std::vector<double> scores;
  model["vocab"].for_each_item([&](JsonValue entry) {
    const auto [token, score] = entry.pair();
    vocabulary->add(token.string(), checked_id(std::ssize(scores)));
    scores.push_back(score.number());
  });
  std::optional<TokenId> unknown;
  if (const auto id = model.find("unk_id")) unknown = checked_id(id->integer());
  parts.vocabulary = vocabulary;
  parts.model = unigram(vocabulary, std::move(scores), unknown, model.flag("byte_fallback", false));
}

void read_word_piece(JsonValue model, Parts& parts) {
  parts.vocabulary = read_ids_by_token(model["vocab"]);
  parts.model = word_piece(*parts.vocabulary, model["continuing_subword_prefix"].string(),
                           read_unknown(model["unk_token"], *parts.vocabulary),
                           model["max_input_chars_per_word"].integer());
}

}  // namespace

void read_model(JsonValue section, Parts& parts) {
  const std::string_view type = model_type(section);
  if (type == "BPE") return read_bpe(section, parts);
  if (type == "Unigram") return read_unigram(section, parts);
  if (type == "WordPiece") return read_word_piece(section, parts);
  throw unsupported("model", type);
}

}  // namespace troupe::core::tokenization
