#include "graph/sampling.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "compute/kernels/draw_token.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

Tensor sample_rows(const Tensor& logits, const std::vector<SampledSequence>& sequences) {
  const std::vector<Value> inputs = {logits, encoded(sequences)};
  return Kernel(Operation::own("SampleTokens")).evaluate(inputs)[0].tensor();
}

TEST(SampleTokens, DrawsWhatItsSettingsAllowAsOftenAsItShould) {
  constexpr int32_t kDraws = 2000;
  const Tensor logits = Tensor::list<float>(
      {std::log(0.1F), std::log(0.4F), -INFINITY, std::log(0.2F), std::log(0.3F)});
  const struct {
    std::string_view why;
    Sampling sampling;
    std::vector<double> shares;
  } cases[] = {
      {"greedy", {0}, {0, 1, 0, 0, 0}},
      {"as they are", {1}, {0.1, 0.4, 0, 0.2, 0.3}},
      {"cold", {0.5}, {1 / 30.0, 16 / 30.0, 0, 4 / 30.0, 9 / 30.0}},
      {"hot", {1e6}, {0.25, 0.25, 0, 0.25, 0.25}},
      {"nearly frozen", {1e-30}, {0, 1, 0, 0, 0}},
      {"top 2", {1, 2}, {0, 4 / 7.0, 0, 0, 3 / 7.0}},
      {"more than there are", {1, 9}, {0.1, 0.4, 0, 0.2, 0.3}},
      {"the token that passes top_p stays", {1, 0, 0.75}, {0, 4 / 9.0, 0, 2 / 9.0, 3 / 9.0}},
      {"one always stays", {1, 0, 1e-9}, {0, 1, 0, 0, 0}},
      {"top_p is a share of the top k", {1, 2, 0.5}, {0, 1, 0, 0, 0}},
      {"min_p is a share of the best",
       {.temperature = 1, .min_p = 0.6},
       {0, 4 / 7.0, 0, 0, 3 / 7.0}},
      {"min_p comes after the temperature", {.temperature = 0.5, .min_p = 0.6}, {0, 1, 0, 0, 0}},
  };
  for (const auto& c : cases) {
    std::vector<double> shares(c.shares.size());
    for (int32_t position = 0; position < kDraws; ++position)
      shares.at(integer_at(sample_rows(logits, {{c.sampling, 1, position}}), 0)) += 1.0 / kDraws;
    for (size_t token = 0; token < shares.size(); ++token)
      EXPECT_NEAR(shares[token], c.shares[token], c.shares[token] == 0 ? 0 : 0.04) << c.why;
  }
}

// The tokens that the settings leave, in the order in which a draw counts them.
std::vector<int64_t> plain_candidates(const std::vector<double>& weights,
                                      const Sampling& sampling) {
  std::vector<int64_t> tokens(weights.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  if (sampling.top_k == 0 && sampling.top_p == 1 && sampling.min_p == 0) return tokens;
  std::ranges::stable_sort(tokens, std::greater(), [&](int64_t token) { return weights[token]; });
  if (sampling.top_k > 0) tokens.resize(sampling.top_k);
  double wanted = 0;
  for (const int64_t token : tokens) wanted += sampling.top_p * weights[token];
  std::vector<int64_t> kept;
  for (const int64_t token : tokens) {
    if (wanted > 0 && weights[token] >= sampling.min_p * weights[tokens[0]]) kept.push_back(token);
    wanted -= weights[token];
  }
  return kept;
}

TEST(DrawToken, GivesEachCandidateOfALargeVocabularyItsOwnStretchOfDraws) {
  std::minstd_rand random(1);
  std::vector<float> logits(3001);
  for (float& logit : logits) logit = random() % 9 == 0 ? -INFINITY : random() % 64 / 8.0F;
  const Sampling cases[] = {{1},
                            {1, 40},
                            {1, 40, 0.51},
                            {0.1, 0, 0.9},
                            {5, 0, 0.9},
                            {.temperature = 1, .min_p = 0.1},
                            {.temperature = 1, .top_p = 0.5, .min_p = 0.1},
                            {.temperature = 1, .top_p = 0.99, .min_p = 0.5}};
  const int64_t likeliest = std::ranges::max_element(logits) - logits.begin();
  EXPECT_EQ(likeliest_token(logits), likeliest);
  for (const Sampling& sampling : cases) {
    std::vector<double> weights(logits.size());
    std::ranges::transform(logits, weights.begin(),
                           [&](float logit) { return std::exp(logit / sampling.temperature); });
    const std::vector<int64_t> tokens = plain_candidates(weights, sampling);
    double total = 0;
    for (const int64_t token : tokens) total += weights[token];
    double before = 0;
    for (const int64_t token : tokens) {
      const double share = weights[token] / total;
      if (share > 1e-5 && (token % 16 == 0 || token == tokens.back())) {
        ASSERT_EQ(draw_token(logits, likeliest, sampling, before + share / 2), token)
            << "case " << &sampling - cases;
      }
      before += share;
    }
  }
}

TEST(SampleTokens, ChangesTheLogitsAsItIsTold) {
  const auto bits = [](float bias) { return std::bit_cast<int32_t>(bias); };
  const struct {
    std::string_view why;
    std::string_view logits;
    int64_t want;
    Sampling sampling;
    std::vector<int32_t> tokens;  // of which the first is the prompt
    std::vector<int32_t> biases;
    std::vector<int32_t> allowed;
  } cases[] = {
      {"the first of equals", "f16[3]{1,5,5}", 1},
      {"infinity", "f32[3]{1,inf,2}", 1, {1}},
      {"nothing but minus infinity", "f32[2]{-inf,-inf}", 0, {1}},
      {"NaN", "f32[2]{1,nan}", kLogitsHoldNan},
      {"NaN behind a mask", "f32[2]{1,nan}", kLogitsHoldNan, {}, {}, {}, {1}},
      {"repetition divides", "f32[2]{3,2}", 1, {.repetition_penalty = 1.6}, {0}},
      {"but only once", "f32[2]{3,2}", 0, {.repetition_penalty = 1.4}, {0, 0, 0}},
      {"and multiplies below 0", "f32[2]{-2,-3}", 1, {.repetition_penalty = 1.6}, {0}},
      {"presence spares the prompt", "f32[2]{3,2}", 0, {.presence_penalty = 2}, {0}},
      {"but not a new token", "f32[2]{3,2}", 1, {.presence_penalty = 2}, {1, 0}},
      {"and counts once", "f32[2]{3,2}", 0, {.presence_penalty = 0.6}, {0, 0, 0}},
      {"frequency counts each time", "f32[2]{3,2}", 1, {.frequency_penalty = 0.6}, {0, 0, 0}},
      {"but not the prompt", "f32[2]{3,2}", 0, {.frequency_penalty = 0.6}, {0, 0}},
      {"biases", "f32[3]{3,2,1}", 2, {}, {}, {0, bits(-INFINITY), 2, bits(1.5F)}},
      {"a mask", "f32[3]{3,1,2}", 2, {}, {}, {}, {0b110}},
      {"an empty mask", "f32[3]{3,1,2}", kNothingIsAllowed, {1}, {}, {}, {0b1000}},
  };
  for (const auto& c : cases) {
    const auto position = static_cast<int32_t>(std::max<size_t>(c.tokens.size(), 1));
    const Tensor results =
        sample_rows(parse_value(c.logits).tensor(),
                    {{c.sampling, 1, position, 1, c.tokens, c.biases, c.allowed}});
    EXPECT_EQ(integer_at(results, 0), c.want) << c.why;
  }
}

TEST(SampleTokens, ScoresThePromptAndKeepsSequencesApart) {
  const float quarter = std::log(0.25F);
  const float rest = std::log(0.75F);
  const Tensor logits =
      Tensor::of<float>({4, 2}, {quarter + 9, rest + 9, quarter, rest, NAN, 0, rest, quarter});
  const std::vector<int32_t> prompt = {1, 0};
  const Tensor results =
      sample_rows(logits, {{{.logprobs = 1}, 2, 1, 2, prompt}, {{.logprobs = 1}, 1}, {{}, 1}});
  const std::vector<double> want = {0, quarter, 1, rest, 1, rest, 1, rest, kLogitsHoldNan,
                                    0, 0,       0, 0,    0, 0,    0};
  EXPECT_THAT(to_numbers(results), testing::Pointwise(testing::DoubleNear(1e-6), want));
}

}  // namespace
}  // namespace troupe::core
