#include "compute/kernels/draw_token.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/kernels/rows.hpp"

namespace troupe::core {
namespace {

// Dividing by less could overflow.
constexpr double kColdestTemperature = 1e-6;

double weight_of_tokens(std::span<const float> weights, std::span<const int64_t> tokens) {
  double sum = 0;
  for (int64_t token : tokens) sum += weights[token];
  return sum;
}

// The position of the token at which the running sum of weights passes `target`, or the last one.
size_t position_passing(std::span<const float> weights, std::span<const int64_t> tokens,
                        double target) {
  size_t position = 0;
  for (; position + 1 < tokens.size(); ++position) {
    target -= weights[tokens[position]];
    if (target < 0) break;
  }
  return position;
}

auto is_likelier_by(std::span<const float> weights) {
  return [weights](int64_t a, int64_t b) {
    return weights[a] != weights[b] ? weights[a] > weights[b] : a < b;
  };
}

// The top_k likeliest, and of those the fewest that have top_p of their weight.
std::vector<int64_t> candidate_tokens(std::span<const float> weights, const Sampling& sampling) {
  const bool has_top_k = sampling.top_k > 0 && sampling.top_k < std::ssize(weights);
  std::vector<int64_t> tokens(has_top_k ? 0 : weights.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  if (has_top_k) tokens = likeliest_tokens(weights, sampling.top_k);
  std::erase_if(tokens, [&](int64_t token) { return weights[token] == 0; });
  if (sampling.top_p >= 1) return tokens;

  // All tokens below this weight together fit in what is left out, so they need no sorting.
  const double sum = weight_of_tokens(weights, tokens);
  const double negligible = (1 - sampling.top_p) * sum / (tokens.size() + 1);
  std::erase_if(tokens, [&](int64_t token) { return weights[token] < negligible; });
  std::ranges::sort(tokens, is_likelier_by(weights));
  tokens.resize(position_passing(weights, tokens, std::nextafter(sampling.top_p * sum, 0)) + 1);
  return tokens;
}

}  // namespace

std::optional<int64_t> likeliest_token(std::span<const float> logits) {
  int64_t likeliest = 0;
  float largest = logits[0];
  for (int64_t token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= largest) continue;
    if (std::isnan(logits[token])) return std::nullopt;
    likeliest = token;
    largest = logits[token];
  }
  return likeliest;
}

int64_t draw_token(std::span<const float> logits, int64_t likeliest, const Sampling& sampling,
                   double uniform) {
  if (sampling.temperature < kColdestTemperature || std::isinf(logits[likeliest])) return likeliest;

  Tensor scratch(kFloat32, {std::ssize(logits)});
  const std::span<float> weights = scratch.mutable_elements<float>();
  const RowLoops<float>& loops = row_loops<float>();
  loops.apply(logits, {.center = logits[likeliest]}, weights.data());
  if (!(loops.exponentiate(weights, 1 / sampling.temperature, nullptr, weights.data()).sum > 0))
    return likeliest;

  std::vector<int64_t> tokens = candidate_tokens(weights, sampling);
  const double least = sampling.min_p * weights[likeliest];
  if (least > 0) std::erase_if(tokens, [&](int64_t token) { return weights[token] < least; });
  if (tokens.empty()) return likeliest;
  return tokens[position_passing(weights, tokens, uniform * weight_of_tokens(weights, tokens))];
}

double log_of_total(std::span<const float> logits) {
  Tensor scratch(kFloat32, {std::ssize(logits)});
  const std::span<float> weights = scratch.mutable_elements<float>();
  const RowLoops<float>& loops = row_loops<float>();
  const float largest = loops.exponentiate(logits, 1, nullptr, weights.data()).largest;
  return largest + std::log(loops.sum(weights, Summand::kValue, 0) / kExponentialLift);
}

std::vector<int64_t> likeliest_tokens(std::span<const float> logits, int64_t count) {
  std::vector<int64_t> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  count = std::min(count, std::ssize(tokens));
  std::ranges::partial_sort(tokens, tokens.begin() + count, is_likelier_by(logits));
  tokens.resize(count);
  return tokens;
}

}  // namespace troupe::core
