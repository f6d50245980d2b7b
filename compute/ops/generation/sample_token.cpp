// SampleToken(logits, temperature, top_k, top_p, seed, position) picks an index in each row of the
// logits. It is a pure function, so a request that is run again picks the same.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/random/draws.hpp"

namespace troupe::core {
namespace {

// Dividing by less could overflow.
constexpr double kColdestTemperature = 1e-6;

struct TokenFilter {
  int64_t top_k;  // 0 keeps all
  double top_p;
};

int64_t likeliest_token(std::span<const float> logits) {
  int64_t likeliest = 0;
  float largest = logits[0];
  for (int64_t token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= largest) continue;
    if (std::isnan(logits[token])) throw ModelError("the logits hold NaN");
    likeliest = token;
    largest = logits[token];
  }
  return likeliest;
}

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

// The top_k likeliest, and of those the fewest that have top_p of their weight.
std::vector<int64_t> candidate_tokens(std::span<const float> weights, const TokenFilter& filter) {
  std::vector<int64_t> tokens(weights.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  std::erase_if(tokens, [&](int64_t token) { return weights[token] == 0; });
  const auto is_likelier = [&](int64_t a, int64_t b) {
    return weights[a] != weights[b] ? weights[a] > weights[b] : a < b;
  };
  if (filter.top_k > 0 && filter.top_k < std::ssize(tokens)) {
    std::ranges::partial_sort(tokens, tokens.begin() + filter.top_k, is_likelier);
    tokens.resize(filter.top_k);
  }
  if (filter.top_p >= 1) return tokens;

  // All tokens below this weight together fit in what is left out, so they need no sorting.
  const double sum = weight_of_tokens(weights, tokens);
  const double negligible = (1 - filter.top_p) * sum / (tokens.size() + 1);
  std::erase_if(tokens, [&](int64_t token) { return weights[token] < negligible; });
  std::ranges::sort(tokens, is_likelier);
  tokens.resize(position_passing(weights, tokens, std::nextafter(filter.top_p * sum, 0)) + 1);
  return tokens;
}

int64_t draw_token(std::span<const float> logits, double temperature, const TokenFilter& filter,
                   double uniform) {
  const int64_t likeliest = likeliest_token(logits);
  if (temperature < kColdestTemperature || std::isinf(logits[likeliest])) return likeliest;
  Tensor scratch(kFloat32, {std::ssize(logits)});
  const std::span<float> weights = scratch.mutable_elements<float>();
  const RowLoops<float>& loops = row_loops<float>();
  loops.apply(logits, {.center = logits[likeliest]}, weights.data());
  if (!(loops.exponentiate(weights, 1 / temperature, nullptr, weights.data()).sum > 0))
    return likeliest;
  const std::vector<int64_t> tokens = candidate_tokens(weights, filter);
  return tokens[position_passing(weights, tokens, uniform * weight_of_tokens(weights, tokens))];
}

class SampleToken final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const Fact& logits = in[0];
    if (!is_float(logits.type)) throw ModelError("the logits are {}, not floats", logits);
    for (size_t i = 1; i < in.size(); ++i) require_one_element(in[i], "a setting");
    if (!logits.shape.has_rank()) return {{kInt64}};
    if (logits.shape.rank() == 0 || logits.shape[-1].is(0))
      throw ModelError("the logits {} hold no token", logits.shape);
    Dims rows = logits.shape.dims();
    rows.pop_back();
    return {{kInt64, rows}};
  }

  void run(Inputs in, Outputs out) const override {
    const double temperature = to_number(in[1]);
    const TokenFilter filter = {to_integer(in[2]), to_number(in[3])};
    if (!(temperature >= 0) || filter.top_k < 0 || !(filter.top_p > 0))
      throw ModelError("cannot sample with temperature {}, top_k {} and top_p {}", temperature,
                       filter.top_k, filter.top_p);
    const Tensor logits = converted(in[0], kFloat32);
    const int64_t width = logits.dim(-1);
    const auto seed = static_cast<uint64_t>(to_integer(in[4]));
    for (int64_t row = 0; row < out[0].size(); ++row)
      out[0].mutable_data<int64_t>()[row] =
          draw_token(logits.elements<float>().subspan(row * width, width), temperature, filter,
                     Draws(seed + row).uniform(to_integer(in[5])));
  }
};

}  // namespace

void add_sample_token_ops(OpTable& table) {
  table.add<SampleToken>("troupe.SampleToken", {.inputs = {6, 6}});
}

}  // namespace troupe::core
