#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/sampling.hpp"

namespace troupe::core {

struct Token {
  int64_t id;
  int64_t position;
  // These two only if Sampling::logprobs asks for them.
  double logprob = 0;
  std::vector<std::pair<int64_t, double>> likeliest;
  int64_t cached_tokens = 0;  // of the prompt, which were not computed again

  // From a row of what troupe.SampleTokens gave. Throws for a SampleFailure.
  static Token in(const Tensor& results, int64_t row, int64_t position, const Sampling& sampling);
};

// Given the new tokens so far, it sets a bit for each token that may come next.
using AllowTokens = std::function<void(std::span<const int64_t> made, std::span<uint32_t> allowed)>;

// What one generation is to do.
struct Completion {
  std::vector<int64_t> prompt;
  int64_t max_tokens;
  Sampling sampling;
  std::vector<int64_t> stop_ids;
  std::function<void(const Token&)> on_token;
  std::map<int64_t, double> logit_bias;
  AllowTokens allow_tokens;
  bool scores_prompt = false;  // then on_token gets the prompt's tokens too, but for the first

  // Throws an InputError for what no decoder with this vocabulary could do.
  void check(std::optional<int64_t> vocabulary) const;
  // As a SampledSequence has them.
  std::vector<int32_t> encoded_biases() const;
};

}  // namespace troupe::core
