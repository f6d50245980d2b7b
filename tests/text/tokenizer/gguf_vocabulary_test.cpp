#include <gmock/gmock.h>

#include "tests/support/checkpoint_files.hpp"
#include "tests/support/files.hpp"
#include "tests/text/tokenizer/samples.hpp"

namespace troupe::core {
namespace {

constexpr const char* kScoredVocabulary = R"({
  "model": "llama",
  "tokens":     ["<unk>", "<s>", "</s>", "<0xC3>", "<0xA9>", "▁", "a", "b", "ab", "▁a", "<|user|>", "x▁"],
  "token_type": [2,       3,     3,      6,        6,        1,   1,   1,   1,    1,    4,          1],
  "scores":     [0.0,     0.0,   0.0,    0.0,      0.0,      -9.0, -9.0, -9.0, -1.0, -2.0, 0.0,     -3.0]})";

constexpr const char* kMergedVocabulary = R"({
  "model": "gpt2", "pre": "qwen2", "bos_token_id": 7, "eos_token_id": 7,
  "tokens":     ["a", "b", "Ġ", "1", "11", "Ġa", "ab", "<|im_end|>", "<é>"],
  "token_type": [1,   1,   1,   1,   1,    1,    1,    1,            4],
  "merges": ["1 1", "Ġ a"]})";

Tokenizer tokenizer_of_gguf(const char* vocabulary, const char* patch = "{}",
                            const char* name = "") {
  Json settings = Json::parse(vocabulary);
  settings.merge_patch(Json::parse(patch));
  Json values = {{"general.name", name}};
  for (const auto& [key, value] : settings.items()) values["tokenizer.ggml." + key] = value;
  return Tokenizer::load(ScratchFolder().write("model.gguf", gguf_bytes(values, {})));
}

TEST(GgufVocabulary, EncodesAsItsSettingsSay) {
  const struct {
    const char* why;
    const char* vocabulary;
    const char* patch;
    const char* text;
    Ids want;
  } cases[] = {
      {"the best score first", kScoredVocabulary, "{}", "ab a", {1, 5, 8, 9}},
      {"bytes", kScoredVocabulary, "{}", "é", {1, 5, 3, 4}},
      {"what is no token can merge", kScoredVocabulary, "{}", "x b", {1, 5, 11, 7}},
      {"a space follows each token", kScoredVocabulary, "{}", "<|user|>a", {1, 10, 9}},
      {"no prefix", kScoredVocabulary, R"({"add_space_prefix": false})", "a", {1, 6}},
      {"other ends",
       kScoredVocabulary,
       R"({"add_bos_token": false, "add_eos_token": true})",
       "a",
       {9, 2}},
      {"digits apart", kMergedVocabulary, "{}", "ab a11", {0, 1, 5, 3, 3}},
      {"Llama 3's ways", kMergedVocabulary, R"({"pre": "llama-bpe"})", "ab a11", {7, 6, 5, 4}},
      {"a mistyped end of turn", kMergedVocabulary, "{}", "<|im_end|>", {7}},
  };
  for (const auto& c : cases)
    EXPECT_EQ(tokenizer_of_gguf(c.vocabulary, c.patch).encode(c.text, Framing::kFramed), c.want)
        << c.why;
  EXPECT_EQ(tokenizer_of_gguf(kScoredVocabulary, "{}", "Phi-3 mini")
                .encode("<|user|>\n a", Framing::kBare),
            (Ids{10, 9}));
}

TEST(GgufVocabulary, DecodesAndNamesItsTokens) {
  const Tokenizer scored = tokenizer_of_gguf(kScoredVocabulary);
  EXPECT_EQ(scored.decode(Ids{1, 9, 9, 3, 4, 10, 2}, SpecialTokens::kSkipped), "a aé<|user|>");
  EXPECT_EQ(scored.named_tokens().at("eos_token"), "</s>");
  EXPECT_TRUE(scored.is_control(10));
  EXPECT_EQ(tokenizer_of_gguf(kMergedVocabulary).decode(Ids{5, 8, 7}, SpecialTokens::kSkipped),
            " a<é>");
}

TEST(GgufVocabulary, RefusesByNameWhatItCannotFollow) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model": null})", "model.gguf: it has no vocabulary"},
      {R"({"model": "rwkv"})", R"(the kind of vocabulary "rwkv" is not supported)"},
      {R"({"pre": "bloom"})", R"(the pre-tokenizer "bloom" is not supported)"},
      {R"({"tokens": [1, 2]})", "tokenizer.ggml.tokens has the wrong type"},
      {R"({"token_type": [1]})", "tokenizer.ggml.token_type has 1 entries for 9 tokens"},
  };
  for (const auto& [patch, want] : cases) {
    const auto attempt = [patch = patch] {
      return std::to_string(tokenizer_of_gguf(kMergedVocabulary, patch).size());
    };
    EXPECT_THAT(outcome_of(attempt), testing::HasSubstr(want));
  }
}

}  // namespace
}  // namespace troupe::core
