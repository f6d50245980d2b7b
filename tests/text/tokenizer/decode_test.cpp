#include <gtest/gtest.h>

#include "tests/text/tokenizer/samples.hpp"
#include "text/tokenizer/stream_decoder.hpp"

namespace troupe::core {
namespace {

TEST(StreamDecoder, GivesWholeCharactersAsSoonAsTheyAreCertain) {
  const struct {
    const char* why;
    const char* tokenizer;
    Ids context;
    Ids ids;
    std::string want;  // with a bar after each id
  } cases[] = {
      {"three bytes", "byte_level", {}, {0, 16, 17, 18}, "a|||語|"},
      {"cut short", "byte_level", {}, {16, 17}, "||\uFFFD"},
      {"interrupted", "byte_level", {}, {16, 17, 0}, "||\uFFFDa|"},
      {"a stray byte waits for nothing", "byte_level", {}, {15, 0}, "\uFFFD|a|"},
      {"special tokens go, tags stay", "byte_level", {}, {24, 25}, "|<think>|"},
      {"ids without a token", "byte_level", {}, {-1, 0, 28, int64_t{1} << 40}, "|a|||"},
      {"one first space goes", "sentence_piece", {}, {1, 4, 10}, "|| a|"},
      {"but not after a context", "sentence_piece", {1, 10}, {10}, " a|"},
      {"a context without text", "sentence_piece", {1}, {10}, "a|"},
      {"nothing of the context shows", "sentence_piece", {2, 3}, {10}, " a|"},
      {"bytes wait for their run's end", "sentence_piece", {}, {2, 3, 5}, "||éa|"},
      {"a bad byte spoils its run", "sentence_piece", {}, {2, 3, 2}, "|||\uFFFD\uFFFD\uFFFD"},
      {"metaspaces", "unigram", {}, {8, 8, 4}, "a| a|b|"},
      {"word pieces", "word_piece", {}, {1, 4, 5, 3, 7}, "|ab|a| a|.|"},
  };
  for (const auto& c : cases) {
    StreamDecoder decoder(sample_tokenizer(c.tokenizer), SpecialTokens::kSkipped, c.context);
    std::string pieces;
    for (const int64_t id : c.ids) pieces += decoder.push(id) + "|";
    EXPECT_EQ(pieces + decoder.finish(), c.want) << c.why;
  }
}

TEST(Decode, ShowsSpecialTokensIfAsked) {
  const Tokenizer tokenizer = sample_tokenizer("byte_level");
  EXPECT_EQ(tokenizer.decode(Ids{20, 24, 14}, SpecialTokens::kShown), "ab<|end|>\uFFFD");
  EXPECT_EQ(tokenizer.decode(Ids{20, 24, 14}, SpecialTokens::kSkipped), "ab\uFFFD");
}

TEST(Decode, KnowsEachTokensBytes) {
  const struct {
    const char* tokenizer;
    int64_t id;
    const char* want;
  } cases[] = {
      {"byte_level", 21, " ab"}, {"byte_level", 14, "\xC3"},   {"byte_level", 24, "<|end|>"},
      {"byte_level", 99, ""},    {"sentence_piece", 10, " a"}, {"sentence_piece", 3, "\xA9"},
      {"unigram", 8, " a"},      {"word_piece", 4, " ab"},     {"word_piece", 6, "b"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(sample_tokenizer(c.tokenizer).bytes_of(c.id), c.want) << c.id;
}

}  // namespace
}  // namespace troupe::core
