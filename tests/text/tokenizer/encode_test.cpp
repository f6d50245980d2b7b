#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "tests/text/tokenizer/samples.hpp"

namespace troupe::core {
namespace {

// Pieces alternate, and the first is trusted.
MarkedText alternating(const std::vector<std::string>& pieces) {
  MarkedText text;
  for (size_t index = 0; index < pieces.size(); ++index)
    text.append(pieces[index], index % 2 == 0 ? Trust::kTrusted : Trust::kPlain);
  return text;
}

TEST(Encode, CutsTextAsEachKindDoes) {
  const struct {
    const char* why;
    const char* tokenizer;
    const char* text;
    Ids want;
  } cases[] = {
      {"nothing", "byte_level", "", {}},
      {"the earlier rule wins", "byte_level", "aab", {19, 1}},
      {"the leftmost of equals", "byte_level", "aaa", {19, 0}},
      {"a space leads its word", "byte_level", "ab  ab", {20, 12, 21}},
      {"no rule leads to this token", "byte_level", "ba", {1, 0}},
      {"an accent is composed", "byte_level", "e\u0301", {22}},
      {"added tokens", "byte_level", "a<|end|><think>\n\n\n", {0, 24, 25, 27, 13}},
      {"a space is prepended", "sentence_piece", "a a", {10, 10}},
      {"a token across a space", "sentence_piece", "b b", {4, 13}},
      {"bytes", "sentence_piece", "é", {4, 2, 3}},
      {"unknowns fuse", "sentence_piece", "xyz", {4, 0}},
      {"a token swallows spaces", "sentence_piece", "<|end|> \n a", {16, 10}},
      {"a token is normalized too", "sentence_piece", "a <s>a", {10, 1, 5}},
      {"the best sum, not the longest start", "unigram", "ab", {2, 9}},
      {"unknowns fuse", "unigram", "axyb", {8, 0, 4}},
      {"only the first word is prefixed", "unigram", "a <mask>a", {8, 11, 3}},
      {"the longest start", "word_piece", "ÁBab a.語", {4, 5, 6, 3, 7, 8}},
      {"an unknown piece spoils its word", "word_piece", "abx a", {0, 3}},
      {"too long a word", "word_piece", "aaaaaa", {0}},
      {"only as a whole word", "word_piece", "Ba aba", {11, 4, 5}},
  };
  for (const auto& c : cases) {
    const Tokenizer tokenizer = sample_tokenizer(c.tokenizer);
    EXPECT_EQ(tokenizer.encode(c.text, Framing::kBare), c.want) << c.why;
    EXPECT_EQ(tokenizer.encode(c.text, Framing::kBare), c.want) << c.why << ", once remembered";
  }
}

TEST(Encode, FramesOneTextOrTwo) {
  const struct {
    const char* tokenizer;
    Ids single;
    Ids pair;
    Ids type_ids;
  } cases[] = {
      {"byte_level", {0, 7, 24}, {0, 7, 24, 24, 8, 24}, {0, 0, 0, 0, 0, 0}},
      {"sentence_piece", {1, 7}, {8, 7}, {1, 2}},
      {"unigram", {7}, {7, 8}, {0, 1}},
      {"word_piece", {1, 7, 2}, {1, 7, 2, 8, 2}, {0, 0, 0, 1, 1}},
  };
  for (const auto& c : cases) {
    const Tokenizer tokenizer = sample_tokenizer(c.tokenizer);
    EXPECT_EQ(tokenizer.frame(Ids{7}).ids, c.single) << c.tokenizer;
    EXPECT_EQ(tokenizer.frame(Ids{7}, Ids{8}).ids, c.pair) << c.tokenizer;
    EXPECT_EQ(tokenizer.frame(Ids{7}, Ids{8}).type_ids, c.type_ids) << c.tokenizer;
  }
  EXPECT_EQ(sample_tokenizer("word_piece").encode("a a a", Framing::kFramed), (Ids{1, 3, 3, 3, 2}));
}

TEST(Encode, PlainTextYieldsNoControlToken) {
  const struct {
    const char* why;
    const char* tokenizer;
    std::vector<std::string> pieces;
    Ids want;
  } cases[] = {
      {"a special token", "byte_level", {"<|end|>", "<|end|>"}, {24, 9, 11, 3, 7, 2, 11, 10}},
      {"across an edge", "byte_level", {"<|end|", ">"}, {9, 11, 3, 7, 2, 11, 10}},
      {"in the middle", "byte_level", {"<|", "end", "|>"}, {9, 11, 3, 7, 2, 11, 10}},
      {"an empty piece parts nothing", "byte_level", {"<|en", "", "d|>"}, {24}},
      {"a tag that is not special",
       "byte_level",
       {"", "<think>", "<think>"},
       {9, 8, 4, 5, 7, 6, 10, 25}},
      {"one that normalizing makes",
       "byte_level",
       {"<think>", "＜think＞"},
       {25, 9, 8, 4, 5, 7, 6, 10}},
      {"HTML and spaces are text", "byte_level", {"\n", "\n<b>"}, {27, 26}},
      {"merges do not make one", "sentence_piece", {"<s>", " <s>"}, {1, 4, 11, 9}},
      {"the best path does not take one", "unigram", {"<s>", "＜s＞"}, {1, 6, 5, 7}},
      {"an unknown character stays so", "unigram", {"", "x"}, {2, 0}},
      {"brackets", "word_piece", {"[SEP]", "[SEP]"}, {2, 9, 0, 10}},
  };
  for (const auto& c : cases)
    EXPECT_EQ(sample_tokenizer(c.tokenizer).encode(alternating(c.pieces), Framing::kBare), c.want)
        << c.why;
}

TEST(Encode, HarmlessPiecesGiveTheIdsOfTheirConcatenation) {
  const std::vector<std::string> words = {"a", "b", " ", "\n", "é", "\u0301", "<b>", "語", "BA"};
  const std::vector<std::string> controls = {"<|end|>", "<think>", " <s>", "<mask>", "[SEP]"};
  std::mt19937 random(1);
  for (const char* name : kSampleTokenizers) {
    const Tokenizer tokenizer = sample_tokenizer(name);
    for (int trial = 0; trial < 300; ++trial) {
      MarkedText text;
      for (int count = 0; count < 8; ++count) {
        if (random() % 4 == 0) text.append(controls[random() % controls.size()], Trust::kTrusted);
        text.append(words[random() % words.size()],
                    random() % 2 == 0 ? Trust::kTrusted : Trust::kPlain);
      }
      ASSERT_EQ(tokenizer.encode(text, Framing::kFramed),
                tokenizer.encode(text.joined(), Framing::kFramed))
          << name << ": " << text.joined();
    }
  }
}

// Quadratic work on these would take hours.
TEST(Encode, TakesEnormousWords) {
  constexpr size_t kCount = 200'000;
  const struct {
    const char* tokenizer;
    std::string unit;
    size_t want;
  } cases[] = {
      {"byte_level", "a", kCount / 2},         {"byte_level", " ", kCount},
      {"sentence_piece", "a", kCount / 2 + 1}, {"unigram", "ab", kCount + 1},
      {"unigram", "\u0301\u0316", 2},          {"word_piece", "a", 1},
  };
  for (const auto& c : cases) {
    std::string text;
    for (size_t count = 0; count < kCount; ++count) text += c.unit;
    EXPECT_EQ(sample_tokenizer(c.tokenizer).encode(text, Framing::kBare).size(), c.want)
        << c.tokenizer;
  }
}

TEST(Encode, RefusesWhatIsNotUtf8) {
  const Tokenizer tokenizer = sample_tokenizer("byte_level");
  for (const char* text : {"a\xFF", "a\xC3", "a\xC0\x80", "a\xED\xA0\x80", "a\xF4\x90\x80\x80"}) {
    const auto attempt = [&] {
      return std::to_string(tokenizer.encode(text, Framing::kBare).size());
    };
    EXPECT_EQ(outcome_of(attempt), "the text is not UTF-8 at byte 1");
  }
  EXPECT_THROW(tokenizer.encode(alternating({"\xC3", "\xA9"}), Framing::kBare), Error);
}

TEST(Encode, RemembersWordsForEachTokenizerApart) {
  const Tokenizer first = sample_tokenizer("byte_level");
  const Tokenizer second = sample_tokenizer("word_piece");
  EXPECT_EQ(first.encode("ab", Framing::kBare), Ids{20});
  EXPECT_EQ(second.encode("ab", Framing::kBare), Ids{4});
}

TEST(Encode, ServesManyThreads) {
  const Tokenizer tokenizer = sample_tokenizer("byte_level");
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int count = 0; count < 500; ++count)
        ASSERT_EQ(tokenizer.encode("aab ab é", Framing::kBare), (Ids{19, 1, 21, 12, 22}));
    });
  }
}

}  // namespace
}  // namespace troupe::core
