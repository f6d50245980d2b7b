#include "tests/support/files.hpp"

#include <fstream>

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "tests/text/tokenizer/samples.hpp"

namespace troupe::core {
namespace {

using testing::HasSubstr;

// The sample "sentence_piece" with a JSON merge patch applied, and other files beside it.
Tokenizer tokenizer_of_files(const std::string& patch,
                             const std::map<std::string, std::string>& files = {}) {
  Json json = Json::parse(std::ifstream(sample_tokenizer_file("sentence_piece")));
  json.merge_patch(Json::parse(patch));
  const ScratchFolder folder;
  folder.write("tokenizer.json", json.dump());
  for (const auto& [name, content] : files) folder.write(name, content);
  return Tokenizer::load(folder.path());
}

TEST(TokenizerFiles, TheConfigAddsTokensAndFramesAsInTransformers) {
  const struct {
    const char* why;
    const char* config;
    const char* text;
    Ids want;
  } cases[] = {
      {"it is silent", "{}", "a", {1, 10}},
      {"no begin token", R"({"add_bos_token": false})", "a", {10}},
      {"an end token", R"({"add_eos_token": true, "eos_token": "</s>"})", "a", {1, 10, 15}},
      {"Llama's class obeys",
       R"({"add_bos_token": false, "tokenizer_class": "LlamaTokenizerFast"})",
       "a",
       {10}},
      {"the plain class does not",
       R"({"add_bos_token": false, "tokenizer_class": "PreTrainedTokenizerFast"})",
       "a",
       {1, 10}},
      {"listed only here",
       R"({"added_tokens_decoder": {"18": {"content": "<y>", "special": true},
                                                       "17": {"content": "<x>", "special": true}}})",
       "<x><y>",
       {1, 17, 18}},
      {"its flags win",
       R"({"added_tokens_decoder": {"16": {"content": "<|end|>", "special": true}}})",
       "<|end|> a",
       {1, 16, 4, 10}},
      {"extra ones by name", R"({"extra_special_tokens": {"image_token": "<x>"}})", "<x>", {1, 17}},
      {"extra ones in a list",
       R"({"extra_special_tokens": ["<x>", {"content": "<y>"}]})",
       "<y>",
       {1, 18}},
      {"their old name", R"({"additional_special_tokens": ["<x>"]})", "<x>", {1, 17}},
      {"as Python and Notepad write it",
       "\uFEFF{\"model_max_length\": Infinity,\r\n\"add_bos_token\": false}",
       "a",
       {10}},
  };
  for (const auto& c : cases) {
    const Tokenizer tokenizer = tokenizer_of_files("{}", {{"tokenizer_config.json", c.config}});
    EXPECT_EQ(tokenizer.encode(c.text, Framing::kFramed), c.want) << c.why;
  }
}

TEST(TokenizerFiles, TheOldMapCountsOnlyIfTheConfigListsNoTokens) {
  const auto named_tokens = [](const char* config) {
    return tokenizer_of_files(
               "{}", {{"tokenizer_config.json", config},
                      {"special_tokens_map.json", R"({"eos_token": {"content": "</s>"}})"}})
        .named_tokens();
  };
  EXPECT_EQ(named_tokens(R"({"eos_token": "<|end|>", "bos_token": "<s>", "pad_token": null})"),
            (NamedTokens{{"bos_token", "<s>"}, {"eos_token", "</s>"}}));
  EXPECT_EQ(named_tokens(R"({"eos_token": "<|end|>", "added_tokens_decoder": {}})"),
            (NamedTokens{{"eos_token", "<|end|>"}}));
}

TEST(TokenizerFiles, AJsonFileIsTheTokenizerUnlessItIsAnIndexOfShards) {
  const ScratchFolder folder;
  std::filesystem::copy(sample_tokenizer_file("unigram"), folder.path() / "Other.JSON");
  std::filesystem::copy(sample_tokenizer_file("byte_level"), folder.path() / "tokenizer.json");
  EXPECT_EQ(Tokenizer::load(folder.path() / "Other.JSON").id_of("ab"), 9);
  EXPECT_EQ(Tokenizer::load(folder.write("model.safetensors.index.json", "{}")).id_of("ab"), 20);
}

TEST(TokenizerFiles, RefusesByNameWhatItCannotFollow) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model": null})", R"(the content has no "model")"},
      {R"({"model": {"type": "WordLevel"}})", R"(the model "WordLevel" is not supported)"},
      {R"({"model": {"dropout": 0.1}})", R"("dropout" is not supported)"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", R"("end_of_word_suffix" is not supported)"},
      {R"({"model": {"merges": ["a b"]}})", R"(a merge has "ab", which is no token)"},
      {R"({"model": {"merges": ["ab"]}})", R"(the merge "ab" is not two tokens)"},
      {R"({"model": {"vocab": {"z": 5}}})", "two tokens have the id 5"},
      {R"({"model": {"vocab": {"z": 4000000000}}})", "the token id 4000000000 is not between"},
      {R"({"model": {"vocab": {"z": "5"}}})", R"(z has "5" where an integer belongs)"},
      {R"({"normalizer": {"type": "Nmt"}})", R"(the normalizer "Nmt" is not supported)"},
      {R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/wAAAA=="}})",
       "cut short"},
      {R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", R"("UnicodeScripts" is not supported)"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[a[b]]"}, "behavior": "Isolated"}})",
       "[b is not supported"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}, "behavior": "Isolated"}})",
       "the pattern (: missing closing"},
      {R"({"post_processor": {"type": "Other"}})",
       R"(the post-processor "Other" is not supported)"},
      {R"({"decoder": {"type": "CTC"}})", R"(the decoder "CTC" is not supported)"},
      {R"({"decoder": {"decoders": [{"type": "Fuse"}, {"type": "ByteFallback"}]}})",
       "so late in a Sequence"},
  };
  for (const auto& [patch, want] : cases) {
    const auto attempt = [patch = patch] {
      return std::to_string(tokenizer_of_files(patch).size());
    };
    EXPECT_THAT(outcome_of(attempt),
                testing::AllOf(HasSubstr("tokenizer.json: "), HasSubstr(want)));
  }
}

TEST(TokenizerFiles, NamesTheFileThatIsNotJson) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "it is not JSON"},
      {"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"},
      {R"({"model": {"vocab)", "it is not JSON"},
      {"\xFF\xFE{", "it is in UTF-16"},
  };
  for (const auto& [content, want] : cases) {
    for (const std::string name : {"tokenizer.json", "tokenizer_config.json"}) {
      const auto attempt = [&, content = content] {
        return std::to_string(tokenizer_of_files("{}", {{name, content}}).size());
      };
      EXPECT_THAT(outcome_of(attempt), HasSubstr(name + ": " + want));
    }
  }
}

TEST(TokenizerFiles, ANormalizerCannotFillTheMemory) {
  const Json doubling = {{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aa"}};
  const Json patch = {{"normalizer", {{"normalizers", std::vector<Json>(60, doubling)}}}};
  const auto attempt = [&] {
    return std::to_string(tokenizer_of_files(patch.dump()).encode("a", Framing::kBare).size());
  };
  EXPECT_THAT(outcome_of(attempt), HasSubstr("makes a text over 64 times as long"));
}

TEST(TokenizerFiles, APatternThatNeverEndsIsStopped) {
  const Tokenizer tokenizer = tokenizer_of_files(
      R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a+)+$"}, "behavior": "Isolated"}})");
  const auto attempt = [&] {
    return std::to_string(tokenizer.encode(std::string(60, 'a') + "b", Framing::kBare).size());
  };
  EXPECT_THAT(outcome_of(attempt), HasSubstr("the tokenizer's pattern fails on this text"));
}

}  // namespace
}  // namespace troupe::core
