#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/sampling.hpp"

// From one row of logits to a token, on the calling thread.
namespace troupe::core {

// The first of the likeliest. Nothing if a logit is NaN.
std::optional<int64_t> likeliest_token(std::span<const float> logits);

// By the temperature, and then top_k, top_p and min_p. `uniform` is in [0, 1).
int64_t draw_token(std::span<const float> logits, int64_t likeliest, const Sampling& sampling,
                   double uniform);

// What is taken off a logit to make it a log-probability.
double log_of_total(std::span<const float> logits);

// The likeliest first.
std::vector<int64_t> likeliest_tokens(std::span<const float> logits, int64_t count);

}  // namespace troupe::core
