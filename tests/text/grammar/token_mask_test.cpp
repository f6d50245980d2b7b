#include "text/grammar/token_mask.hpp"

#include <random>

#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "text/grammar/json_schema.hpp"

namespace troupe::core {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

// SentencePiece's kind: a token for each byte, some pieces, and a decoder that strips a first
// space.
Tokenizer tokenizer_for_masks(int bytes) {
  Json json = Json::parse(R"({"added_tokens": [], "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
      "model": {"type": "BPE", "byte_fallback": true, "merges": [], "vocab": {}}})");
  Json& vocabulary = json["model"]["vocab"];
  const auto add = [&](const std::string& piece) { vocabulary.emplace(piece, vocabulary.size()); };
  for (int byte = 0; byte < bytes; ++byte) add(fmt::format("<0x{:02X}>", byte));
  for (const char* piece : {"▁{", "{\"", "\":", "\",", "\"}", "a\"", "ab", "abab", "▁ab", "éé",
                            "12", "\\n", "\n▁▁", "<think", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"})
    add(piece);
  for (const std::string control : {"</s>", "<think>", "</think>"}) {
    json["added_tokens"].push_back(
        {{"id", vocabulary.size()}, {"content", control}, {"special", control == "</s>"}});
    add(control);
  }
  const ScratchFolder folder;
  return Tokenizer::load(folder.write("tokenizer.json", json.dump()));
}

class TokenMask : public testing::Test {
 protected:
  int64_t id(std::string_view token) const { return tokenizer_.id_of(token).value(); }

  TokenMasker masker_after(const Grammar& grammar, std::string_view bytes,
                           Decoded decoded = Decoded::kAfterPrompt) const {
    TokenMasker masker(trie_, grammar, {id("</s>")}, decoded);
    for (const uint8_t byte : bytes) masker.accept(byte);
    return masker;
  }

  static std::vector<int64_t> ids_in(std::span<const uint32_t> mask) {
    std::vector<int64_t> ids;
    for (int64_t id = 0; id < std::ssize(mask) * 32; ++id)
      if (mask[id / 32] >> (id % 32) & 1) ids.push_back(id);
    return ids;
  }

  const Tokenizer tokenizer_ = tokenizer_for_masks(256);
  const std::shared_ptr<const TokenTrie> trie_ = std::make_shared<TokenTrie>(tokenizer_);
};

TEST_F(TokenMask, StopsOnlyWhereTheGrammarMayEnd) {
  TokenMasker masker = masker_after(Grammar::repeated(Grammar::literal("ab"), 1, 2), "");
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre('a', id("ab"), id("abab")));
  for (const int64_t token : {id("</s>"), int64_t{'b'}, int64_t{-1}, int64_t{9999}})
    EXPECT_THROW(masker.accept(token), Error);
  masker.accept(id("ab"));
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre('a', id("ab"), id("</s>")));
  masker.accept(id("</s>"));
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre(id("</s>")));
}

TEST_F(TokenMask, AllowsAControlTokenOnlyWhereItIsSpelledWhole) {
  const Grammar thinking =
      Grammar::sequence({Grammar::literal("<think>"), Grammar::text_until("</think>\n"),
                         grammar_of_schema({{"const", "<think>"}})});
  TokenMasker masker = masker_after(thinking, "");
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre(id("<think>")));
  masker.accept(id("<think>"));
  masker.accept('<');
  EXPECT_THAT(ids_in(masker.allowed()), IsSupersetOf({id("</think>"), id("ab"), int64_t{'/'}}));
  EXPECT_THROW(masker.accept(id("<think>")), Error);
  for (const int64_t token : {id("</think>"), int64_t{'\n'}, int64_t{'"'}}) masker.accept(token);
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre('<', id("<think")));
}

TEST_F(TokenMask, KnowsThatTheDecoderStripsAFirstSpace) {
  const Grammar grammar = Grammar::repeated(Grammar::literal("ab"), 0);
  TokenMasker masker = masker_after(grammar, "", Decoded::kAlone);
  EXPECT_THAT(ids_in(masker.allowed()),
              UnorderedElementsAre(' ', 'a', id("ab"), id("abab"), id("▁ab"), id("</s>")));
  masker.accept(id("▁ab"));
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre('a', id("ab"), id("abab"), id("</s>")));
}

TEST_F(TokenMask, FillsAMaskWiderThanTheVocabulary) {
  TokenMasker masker = masker_after(Grammar::literal("xyz"), "");
  std::vector<uint32_t> mask(100, ~0u);
  const std::vector<int64_t> made = {'x', 'y'};
  for (int again = 0; again < 2; ++again) {
    masker.allow_tokens(made, mask);
    EXPECT_THAT(ids_in(mask), ElementsAre('z'));
  }
}

TEST_F(TokenMask, RefusesAGrammarThatTheTokensCannotWrite) {
  const auto ascii = std::make_shared<TokenTrie>(tokenizer_for_masks(128));
  EXPECT_THROW(TokenMasker(ascii, Grammar::literal("ü"), {0}), Error);
  EXPECT_THROW(TokenMasker(trie_, Grammar::literal("a"), {'a'}), Error);
  EXPECT_THROW(TokenMasker(trie_, Grammar::literal("a"), {}), Error);
}

TEST_F(TokenMask, CountsALongStringToItsLastCharacter) {
  TokenMasker masker = masker_after(grammar_of_schema({{"maxLength", 1001}}), "\"");
  for (int count = 0; count < 500; ++count) {
    ASSERT_THAT(ids_in(masker.allowed()), testing::Contains(id("éé")));
    masker.accept(id("éé"));
  }
  EXPECT_THAT(ids_in(masker.allowed()), testing::Not(testing::Contains(id("éé"))));
  masker.accept('a');
  EXPECT_THAT(ids_in(masker.allowed()), ElementsAre('"'));
}

// The tries, the masks of plain tokens and the cache are all short cuts to this.
TEST_F(TokenMask, AllowsJustTheTokensWhoseBytesTheGrammarReads) {
  const Grammar grammar = grammar_of_schema(Json::parse(R"({"type": "object",
      "required": ["a", "ab", "c", "d", "é"], "additionalProperties": {"type": "integer"}, "properties": {
      "a": {"type": "string", "maxLength": 31}, "ab": {"type": "string", "pattern": "^[^b]{2,5}$"},
      "c": {"type": "string", "pattern": "^[abé]{28,30}$"},
      "d": {"type": "string", "pattern": "^[12a]{26}[^a]{0,26}$"},
      "é": {"type": "array", "items": {"type": "string", "minLength": 2, "maxLength": 4}}}})"));
  std::mt19937 random(1);
  for (int walk = 0; walk < 10; ++walk) {
    TokenMasker masker = masker_after(grammar, "");
    masking::Matcher matcher(*grammar.root(), {});
    masking::Matcher::State state = matcher.start();
    const auto after = [&](int64_t token) {
      masking::Matcher::State next = state;
      for (const char byte : tokenizer_.bytes_of(token)) next = matcher.next(next, byte);
      return next;
    };
    for (int step = 0; step < 400 && !masker.may_end(); ++step) {
      std::vector<int64_t> want;
      for (int64_t token = 0; token < id("</s>"); ++token)
        if (after(token) != masking::Matcher::kDead) want.push_back(token);
      ASSERT_EQ(ids_in(masker.allowed()), want);
      ASSERT_FALSE(want.empty());
      const int64_t token = want[random() % want.size()];
      masker.accept(token);
      state = after(token);
    }
  }
}

}  // namespace
}  // namespace troupe::core
