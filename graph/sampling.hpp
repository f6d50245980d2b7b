#pragma once

#include <span>
#include <vector>

#include "base/tensor.hpp"

// What troupe.SampleTokens takes and gives.
namespace troupe::core {

struct Sampling {
  static constexpr int64_t kNoLogprobs = -1;
  static constexpr int64_t kMostLogprobs = 1024;

  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  uint64_t seed = 0;
  double min_p = 0;
  double repetition_penalty = 1;  // for the tokens of the prompt too
  double presence_penalty = 0;    // these two only for new tokens
  double frequency_penalty = 0;
  int64_t logprobs = kNoLogprobs;  // of each token, and of so many of the likeliest

  bool has_penalties() const {
    return repetition_penalty != 1 || presence_penalty != 0 || frequency_penalty != 0;
  }
  // Throws an InputError that names the setting.
  void check() const;
};

// Consecutive rows of logits, each of which decides one token of a sequence.
struct SampledSequence {
  static constexpr int32_t kUnknownToken = -1;

  Sampling sampling;
  int32_t rows;
  int32_t first_position;  // of the token that the first row decides
  int32_t prompt_length;
  // By position. Only penalties need them, and rows inside the prompt, which score its token.
  std::span<const int32_t> tokens;
  std::span<const int32_t> biases;   // pairs of a token and the bits of a float
  std::span<const int32_t> allowed;  // a bit for each token; none allows all
};

// int32[settings]. It is padded, so that few shapes serve all steps.
Tensor encoded(std::span<const SampledSequence> sequences);
// The lists stay in the tensor. Throws unless it describes so many rows.
std::vector<SampledSequence> sampled_sequences_in(const Tensor& tensor, int64_t rows);

// The columns of the result, which is float64. Pairs of a token and its log-probability follow.
enum SampleColumn : int64_t { kSampledToken, kSampledLogprob, kFirstLikeliest };
// In place of a token. These fail one sequence, where an error would fail the step.
enum SampleFailure : int64_t { kLogitsHoldNan = -1, kNothingIsAllowed = -2 };

}  // namespace troupe::core
