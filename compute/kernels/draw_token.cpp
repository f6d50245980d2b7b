#include "compute/kernels/draw_token.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/kernels/rows.hpp"

namespace troupe::core {
namespace {

// Dividing by less could overflow.
constexpr double kColdestTemperature = 1e-6;

struct Candidate {
  float weight;
  int32_t token;
};
using Candidates = std::vector<Candidate>;

constexpr auto kIsLikelier = [](Candidate a, Candidate b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

float just_below(float number) {
  return std::nextafter(number, -std::numeric_limits<float>::infinity());
}

// Visits the tokens from `first` on that are NaN or above the floor, the last one first. A visit
// may raise the floor. The rest, which is nearly all, is passed over a vector at a time.
template <class Visit>
void visit_above(std::span<const float> weights, int64_t first, const float& floor,
                 const Visit& visit) {
  const auto length_above = row_loops<float>().length_above;
  for (int64_t left = length_above(weights.subspan(first), floor); left > 0;
       left = length_above(weights.subspan(first, left - 1), floor))
    visit(Candidate{weights[first + left - 1], static_cast<int32_t>(first + left - 1)});
}

Candidates candidates_from(std::span<const float> weights, float least) {
  Candidates found;
  visit_above(weights, 0, std::max(just_below(least), 0.0F),
              [&](Candidate candidate) { found.push_back(candidate); });
  return found;
}

// The likeliest first.
Candidates likeliest_candidates(std::span<const float> weights, int64_t count) {
  Candidates heap;
  for (int32_t token = 0; token < std::min(count, std::ssize(weights)); ++token)
    heap.push_back({weights[token], token});
  if (heap.empty()) return heap;
  std::ranges::make_heap(heap, kIsLikelier);
  float floor = just_below(heap.front().weight);
  visit_above(weights, std::ssize(heap), floor, [&](Candidate candidate) {
    if (!kIsLikelier(candidate, heap.front())) return;
    std::ranges::pop_heap(heap, kIsLikelier);
    heap.back() = candidate;
    std::ranges::push_heap(heap, kIsLikelier);
    floor = just_below(heap.front().weight);
  });
  std::ranges::sort_heap(heap, kIsLikelier);
  return heap;
}

double weight_of(std::span<const Candidate> candidates) {
  double sum = 0;
  for (const Candidate candidate : candidates) sum += candidate.weight;
  return sum;
}

// From the likeliest on, the place of the one at which the running sum passes `target`, or else of
// the last. They are ordered just so far that all before it are likelier, which takes linear time.
size_t place_passing(Candidates& candidates, double target) {
  std::span<Candidate> open = candidates;
  while (open.size() > 1) {
    const size_t half = open.size() / 2;
    std::ranges::nth_element(open, open.begin() + half, kIsLikelier);
    const double likelier = weight_of(open.first(half));
    open = target < likelier ? open.first(half) : open.subspan(half);
    if (target >= likelier) target -= likelier;
  }
  return open.data() - candidates.data();
}

bool has_top_k(std::span<const float> weights, const Sampling& sampling) {
  return sampling.top_k > 0 && sampling.top_k < std::ssize(weights);
}

// Some of the likeliest, which together have at least the share top_p of the `total`.
Candidates around_top_p(std::span<const float> weights, double total, double top_p) {
  constexpr double kFirstShare = 1e-3;
  constexpr double kWidening = 8;
  // All tokens below this weight together fit in what is left out.
  const double negligible = (1 - top_p) * total / (weights.size() + 1);
  for (double least = kFirstShare * total; least > negligible; least /= kWidening)
    if (Candidates few = candidates_from(weights, least); weight_of(few) >= top_p * total)
      return few;
  return candidates_from(weights, negligible);
}

// The top_k likeliest, of those the fewest that have top_p of their weight, and of those the ones
// that weigh at least `least`.
Candidates allowed_candidates(std::span<const float> weights, const Sampling& sampling,
                              float least) {
  Candidates candidates;
  double total = 0;
  if (has_top_k(weights, sampling)) {
    candidates = likeliest_candidates(weights, sampling.top_k);
    total = weight_of(candidates);
  } else {
    total = row_loops<float>().sum(weights, Summand::kValue, 0);
    candidates =
        least > 0 ? candidates_from(weights, least) : around_top_p(weights, total, sampling.top_p);
  }
  std::erase_if(candidates, [&](Candidate one) { return one.weight < least || one.weight == 0; });
  if (sampling.top_p < 1 && !candidates.empty())
    candidates.resize(place_passing(candidates, std::nextafter(sampling.top_p * total, 0)) + 1);
  return candidates;
}

// In the order of the tokens, a stretch at a time.
int64_t draw_among_all(std::span<const float> weights, double uniform) {
  constexpr size_t kStretch = 512;
  std::vector<double> sums_before = {0};
  const auto stretch = [&](size_t index) {
    return weights.subspan(index * kStretch, std::min(kStretch, weights.size() - index * kStretch));
  };
  for (size_t index = 0; index * kStretch < weights.size(); ++index)
    sums_before.push_back(sums_before.back() +
                          row_loops<float>().sum(stretch(index), Summand::kValue, 0));

  double target = std::min(uniform * sums_before.back(), std::nextafter(sums_before.back(), 0));
  const size_t index = std::ranges::upper_bound(sums_before, target) - sums_before.begin() - 1;
  target -= sums_before[index];
  // Rounding may leave a little of the target over, which must not go to a token of no weight.
  const int64_t last = row_loops<float>().length_above(stretch(index), 0) - 1;
  int64_t place = 0;
  for (; place < last; ++place) {
    target -= stretch(index)[place];
    if (target < 0) break;
  }
  return index * kStretch + place;
}

}  // namespace

std::optional<int64_t> likeliest_token(std::span<const float> logits) {
  int64_t likeliest = 0;
  bool has_nan = false;
  float floor = -std::numeric_limits<float>::infinity();
  visit_above(logits, 0, floor, [&](Candidate candidate) {
    has_nan |= std::isnan(candidate.weight);
    likeliest = candidate.token;
    floor = just_below(candidate.weight);
  });
  return has_nan ? std::nullopt : std::optional(likeliest);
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

  const auto least = static_cast<float>(sampling.min_p * weights[likeliest]);
  if (!has_top_k(weights, sampling) && sampling.top_p >= 1 && least == 0)
    return draw_among_all(weights, uniform);
  Candidates candidates = allowed_candidates(weights, sampling, least);
  if (candidates.empty()) return likeliest;
  return candidates[place_passing(candidates, uniform * weight_of(candidates))].token;
}

double log_of_total(std::span<const float> logits) {
  Tensor scratch(kFloat32, {std::ssize(logits)});
  const std::span<float> weights = scratch.mutable_elements<float>();
  const RowLoops<float>& loops = row_loops<float>();
  const float largest = loops.exponentiate(logits, 1, nullptr, weights.data()).largest;
  return largest + std::log(loops.sum(weights, Summand::kValue, 0) / kExponentialLift);
}

std::vector<int64_t> likeliest_tokens(std::span<const float> logits, int64_t count) {
  std::vector<int64_t> tokens;
  for (const Candidate candidate : likeliest_candidates(logits, count))
    tokens.push_back(candidate.token);
  return tokens;
}

}  // namespace troupe::core
