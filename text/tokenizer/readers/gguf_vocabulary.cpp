// A GGUF's vocabulary, with the meaning that llama.cpp gives it.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "formats/checkpoint/gguf.hpp"
#include "text/tokenizer/readers/gguf_splitting.hpp"
#include "text/tokenizer/readers/readers.hpp"

namespace troupe::core::tokenization {
namespace {

enum class GgufTokenType { kNormal = 1, kUnknown = 2, kControl = 3, kUserDefined = 4 };

// Transformers' name for each role, and GGUF's.
constexpr std::pair<const char*, const char*> kGgufRoles[] = {
    {"bos_token", "bos_token_id"},     {"eos_token", "eos_token_id"},
    {"unk_token", "unknown_token_id"}, {"sep_token", "seperator_token_id"},
    {"pad_token", "padding_token_id"}, {"mask_token", "mask_token_id"}};

// These are control tokens whatever their type, which converters have got wrong.
constexpr std::string_view kEndsOfTurns[] = {
    "</s>",          "<eos>",      "<|endoftext|>",        "<|end_of_text|>", "<|end|>",
    "<|im_end|>",    "<|eot_id|>", "<|eom_id|>",           "<|return|>",      "<|call|>",
    "<end_of_turn>", "<turn|>",    "<｜end▁of▁sentence｜>"};

class GgufVocabularyReader {
 public:
  explicit GgufVocabularyReader(const Gguf& file) : file_(file) {}

  Parts read() && {
    const auto model = setting<std::string>("model", "none");
    if (model == "none" || model == "no_vocab") throw ModelError("it has no vocabulary");
    read_tokens();
    if (model == "llama") {
      read_sentence_piece();
    } else if (model == "gpt2") {
      read_byte_level();
    } else if (model == "gemma4") {
      read_gemma4();
    } else {
      throw ModelError("the kind of vocabulary \"{}\" is not supported", printable(model));
    }
    read_added_tokens();
    parts_.frames =
        frames_between(adds_begin_ ? id_of_role("bos_token") : std::nullopt,
                       setting("add_eos_token", false) ? id_of_role("eos_token") : std::nullopt);
    parts_.decoding.keeps_added_tokens = true;
    return std::move(parts_);
  }

 private:
  template <class T>
  T setting(const std::string& name, const T& otherwise = {}) const {
    const Json value = file_.value("tokenizer.ggml." + name);
    try {
      return value.is_null() ? otherwise : value.get<T>();
    } catch (const Json::type_error&) {
      throw ModelError("tokenizer.ggml.{} has the wrong type", name);
    }
  }

  template <class T>
  std::vector<T> for_each_token(const std::string& name, T otherwise) const {
    const size_t count = parts_.vocabulary->size();
    std::vector<T> values = setting(name, std::vector<T>(count, otherwise));
    if (values.size() < count)
      throw ModelError("tokenizer.ggml.{} has {} entries for {} tokens", name, values.size(),
                       count);
    return values;
  }

  void read_tokens() {
    const auto vocabulary = std::make_shared<Vocabulary>();
    for (const std::string& token : setting<std::vector<std::string>>("tokens"))
      vocabulary->add(token, checked_id(vocabulary->size()));
    if (vocabulary->size() == 0) throw ModelError("it has no vocabulary");
    parts_.vocabulary = vocabulary;
    for (const auto& [role, key] : kGgufRoles)
      if (const auto token = vocabulary->token(setting<int64_t>(key, -1)))
        parts_.named_tokens[role] = *token;
  }

  void read_sentence_piece() {
    const std::vector<float> scores = for_each_token<float>("scores", 0);
    if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); }))
      throw ModelError("a token's score is not a number");
    for (const auto& [role, id] : {std::pair("unk_token", 0), {"bos_token", 1}, {"eos_token", 2}})
      parts_.named_tokens.emplace(role, parts_.vocabulary->token(id).value_or(""));
    if (setting("add_space_prefix", true)) {
      parts_.normalizers.push_back(prepend(" "));
      parts_.decoding.dropped_spaces = 1;
    }
    use_metaspaces();
    parts_.model = bpe_by_scores(parts_.vocabulary, scores,
                                 {.falls_back_on_bytes = true, .unknown = id_of_role("unk_token")});
    adds_begin_ = setting("add_bos_token", true);
  }

  void read_byte_level() {
    const NamedSplitting& splitting = splitting_named(setting<std::string>("pre"));
    for (const std::string_view pattern : splitting.patterns)
      parts_.pre_tokenizers.push_back(split(Regex(pattern), Delimiters::kIsolated));
    parts_.pre_tokenizers.push_back(spell_with_byte_letters());
    parts_.decoding.bytes = Decoding::Bytes::kLetters;
    read_merges({.takes_whole_words = splitting.takes_whole_words});
    adds_begin_ = setting("add_bos_token", splitting.adds_begin);
  }

  void read_gemma4() {
    use_metaspaces();
    read_merges({.falls_back_on_bytes = true});
    // Early files say otherwise, wrongly.
    adds_begin_ = true;
  }

  void use_metaspaces() {
    parts_.normalizers.push_back(replace_text(" ", std::string(kMetaspace)));
    parts_.decoding.rewrites = {replace_in_tokens(std::string(kMetaspace), " ")};
    parts_.decoding.bytes = Decoding::Bytes::kFallback;
  }

  void read_merges(const BpeOptions& options) {
    if (const auto scheme = setting<std::string>("metaspace.prepend_scheme", "never");
        scheme != "never")
      throw ModelError("the prepend_scheme \"{}\" is not supported", printable(scheme));
    const auto merges = setting<std::vector<std::string>>("merges");
    std::vector<MergeRule> rules(merges.size());
    std::ranges::transform(merges, rules.begin(), parse_merge_rule);
    parts_.model = bpe_by_rules(parts_.vocabulary, rules, options);
  }

  void read_added_tokens() {
    const Vocabulary& vocabulary = *parts_.vocabulary;
    auto types = for_each_token("token_type", GgufTokenType::kNormal);
    for (const std::string_view token : kEndsOfTurns) {
      // To Gemma 4, this one ends struck-out text.
      if (token == "</s>" && vocabulary.find("<|tool_response>")) continue;
      if (const std::optional<TokenId> id = vocabulary.find(token))
        types[*id] = GgufTokenType::kControl;
    }
    const bool is_phi3 = is_named_phi3();
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      const bool is_special =
          types[id] == GgufTokenType::kControl || types[id] == GgufTokenType::kUnknown;
      if (!is_special && types[id] != GgufTokenType::kUserDefined) continue;
      const std::string text(*vocabulary.token(id));
      const bool strips = is_phi3 && text != "<unk>" && text != "<s>" && text != "<|endoftext|>";
      parts_.added_tokens.push_back({.text = text,
                                     .id = id,
                                     .is_special = is_special,
                                     .spaces_after = strips ? Spaces::kAscii : Spaces::kNone});
    }
  }

  // Its tokens swallow the white space after them, which a GGUF has no way to say.
  bool is_named_phi3() const {
    const Json name = file_.value("general.name");
    if (!name.is_string()) return false;
    const std::string lower_case = to_lowercase()(repaired(name.get<std::string>()), {});
    return lower_case.find("phi-3") != std::string::npos ||
           lower_case.find("phi3") != std::string::npos;
  }

  std::optional<TokenId> id_of_role(const std::string& role) const {
    const auto named = parts_.named_tokens.find(role);
    return named == parts_.named_tokens.end() ? std::nullopt
                                              : parts_.vocabulary->find(named->second);
  }

  const Gguf& file_;
  Parts parts_;
  bool adds_begin_ = false;
};

}  // namespace

Parts read_gguf_vocabulary(const std::filesystem::path& gguf) {
  const Gguf file(gguf);
  try {
    return GgufVocabularyReader(file).read();
  } catch (const Error& error) {
    throw error.within(gguf.string());
  }
}

}  // namespace troupe::core::tokenization
