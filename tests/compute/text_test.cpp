#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(Text, JoinsSplitsMatchesAndNormalises) {
  expect_computed({
      {"broadcast", "StringConcat", {"str[2,1]{a,b}", "str[2]{x,y}"}, "str[2,2]{ax,ay,bx,by}"},
      {"blanks", "StringSplit:2", {"str[2]{ a  b , }"}, "str[2,2]{a,b,,} i64[2]{2,0}"},
      {"the rest stays whole", "StringSplit maxsplit=1", {"str[1]{a b c}"}, "str[1,2]{a,b c}"},
      {"empty fields", "StringSplit:2 delimiter=::", {"str[]{a::::b}"}, "str[3]{a,,b} i64[]{3}"},
      {"the whole string", "RegexFullMatch pattern=a.", {"str[3]{ab,abc,aé}"}, "bool[3]{1,0,1}"},
      {"bad pattern",
       "RegexFullMatch pattern=(",
       {"str[1]{a}"},
       "the pattern is not valid: missing ): ("},
      {"beyond ASCII",
       "StringNormalizer case_change_action=UPPER stopwords=[ÉTÉ]",
       {"str[2]{été,ёж}"},
       "str[1]{ЁЖ}"},
      {"one letter for one",
       "StringNormalizer case_change_action=UPPER",
       {"str[2]{straße,ǆıς𐐨}"},
       "str[2]{STRAßE,ǄIΣ𐐀}"},
      {"lower", "StringNormalizer case_change_action=LOWER", {"str[2]{İẞΣ,Az}"}, "str[2]{ißσ,az}"},
      {"Turkish",
       "StringNormalizer locale=tr_TR",
       {"str[1]{I}"},
       "the locale \"tr_TR\" is not supported"},
      {"nothing left", "StringNormalizer stopwords=[a]", {"str[1,1]{A}"}, "str[1,1]{}"},
  });
}

TEST(Text, RefusesToChangeTheCaseOfBrokenUtf8) {
  for (const char* text : {"str[1]{\xff}", "str[1]{a\xc3}"})
    EXPECT_EQ(computed("StringNormalizer case_change_action=LOWER", {text}),
              "a string is not valid UTF-8");
}

TEST(TfIdfVectorizer, CountsGramsWithSkips) {
  const auto vectorised = [](const std::string& attributes) {
    return computed(
        "TfIdfVectorizer min_gram_length=1 max_gram_length=2 max_skip_count=1 "
        "pool_int64s=[7,7,8] ngram_counts=[0,1] ngram_indexes=[1,0] weights=[0.5,10.0] " +
            attributes,
        {"i32[3]{7,7,8}"});
  };
  EXPECT_EQ(vectorised("mode=TF"), "f32[2]{2,2}");
  EXPECT_EQ(vectorised("mode=IDF"), "f32[2]{10,0.5}");
  EXPECT_EQ(vectorised("mode=TFIDF"), "f32[2]{20,1}");
  EXPECT_EQ(vectorised("max_skip_count=0"), "f32[2]{1,2}");
  EXPECT_EQ(vectorised("ngram_counts=[0,2]"), "the pool's 2-grams are not whole");
  EXPECT_EQ(vectorised("ngram_indexes=[0]"), "there are 1 ngram_indexes for 2 n-grams");
}

}  // namespace
}  // namespace troupe::core
