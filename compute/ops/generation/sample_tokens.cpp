// SampleTokens(logits, settings, offset) decides a token for each row of the logits, as
// graph/sampling.hpp describes. A token follows from its row, the seed and its position alone.
//
// A loop adds `offset` to the positions. It carries the second output round: the settings, with
// each new token in its place if they have one for it.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compute/kernels/convert.hpp"
#include "compute/kernels/draw_token.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/random/draws.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

constexpr float kForbidden = -std::numeric_limits<float>::infinity();

size_t checked_token(int32_t token, size_t vocabulary) {
  if (token < 0 || std::cmp_greater_equal(token, vocabulary))
    throw InputError("id {} is outside the vocabulary of {} ids", token, vocabulary);
  return token;
}

void apply_penalties(const SampledSequence& sequence, int64_t position, std::span<float> logits) {
  const Sampling& sampling = sequence.sampling;
  const int64_t end = std::min(position, std::ssize(sequence.tokens));
  // One more than the times that each is among the new tokens; 0 if it is nowhere.
  std::vector<int32_t> counts(logits.size());
  for (int64_t at = 0; at < end; ++at) {
    int32_t& count = counts[checked_token(sequence.tokens[at], logits.size())];
    count = std::max(count, 1) + static_cast<int>(at >= sequence.prompt_length);
  }
  for (const int32_t token : sequence.tokens.first(end)) {
    const int32_t times = std::exchange(counts[token], 0) - 1;
    if (times < 0) continue;
    float& logit = logits[token];
    const auto factor = static_cast<float>(sampling.repetition_penalty);
    logit = logit > 0 ? logit / factor : logit * factor;
    if (times > 0) logit -= times * sampling.frequency_penalty + sampling.presence_penalty;
  }
}

void forbid_all_but(std::span<const int32_t> allowed, std::span<float> logits) {
  constexpr size_t kBits = 32;
  for (size_t first = 0; first < logits.size(); first += kBits) {
    const std::span<float> some = logits.subspan(first, std::min(kBits, logits.size() - first));
    const uint32_t word = first / kBits < allowed.size() ? allowed[first / kBits] : 0;
    if (word == 0) std::ranges::fill(some, kForbidden);
    for (size_t bit = 0; word != 0 && ~word != 0 && bit < some.size(); ++bit)
      if ((word >> bit & 1) == 0) some[bit] = kForbidden;
  }
}

// A token, or a SampleFailure.
int64_t decide_token(const SampledSequence& sequence, int64_t position,
                     std::span<const float> logits) {
  std::optional<int64_t> likeliest = likeliest_token(logits);
  if (!likeliest) return kLogitsHoldNan;
  if (position < std::min<int64_t>(sequence.prompt_length, std::ssize(sequence.tokens)))
    return checked_token(sequence.tokens[position], logits.size());

  std::vector<float> changed;
  if (sequence.sampling.has_penalties() || !sequence.biases.empty() || !sequence.allowed.empty()) {
    changed.assign(logits.begin(), logits.end());
    logits = changed;
    if (sequence.sampling.has_penalties()) apply_penalties(sequence, position, changed);
    for (size_t at = 0; at < sequence.biases.size(); at += 2)
      changed[checked_token(sequence.biases[at], changed.size())] +=
          std::bit_cast<float>(sequence.biases[at + 1]);
    if (!sequence.allowed.empty()) forbid_all_but(sequence.allowed, changed);
    likeliest = likeliest_token(logits);
    if (!likeliest) return kLogitsHoldNan;
    if (logits[*likeliest] == kForbidden) return kNothingIsAllowed;
  }
  return draw_token(logits, *likeliest, sequence.sampling,
                    Draws(sequence.sampling.seed).uniform(position));
}

// These are the model's own, before any setting changes them.
void write_logprobs(std::span<const float> logits, int64_t alternatives, double* result) {
  const double total = log_of_total(logits);
  result[kSampledLogprob] = logits[static_cast<int64_t>(result[kSampledToken])] - total;
  if (alternatives == 0) return;
  double* pair = result + kFirstLikeliest;
  for (const int64_t token : likeliest_tokens(logits, alternatives)) {
    *pair++ = static_cast<double>(token);
    *pair++ = logits[token] - total;
  }
}

class SampleTokens final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const SymbolicShape& logits = in[kLogits].shape;
    require_float(in[kLogits], "the logits");
    require_type(in[kSettings], "the settings", {kInt32});
    require_one_element(in[kOffset], "the offset");
    Dim rows;
    if (logits.has_rank()) {
      if (logits.rank() == 0 || logits[-1].is(0))
        throw ModelError("the logits {} hold no token", logits);
      rows = logits.product(0, logits.rank() - 1);
    }
    return {{kFloat64, Dims{rows, Dim::unknown()}}, {kInt32, in[kSettings].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor logits = converted(in[kLogits], kFloat32);
    const int64_t width = logits.dim(-1);
    const std::vector<SampledSequence> sequences =
        sampled_sequences_in(in[kSettings], logits.size() / width);
    const int64_t offset = in.has(kOffset) ? std::max<int64_t>(to_integer(in[kOffset]), 0) : 0;
    std::vector<Row> rows;
    int64_t alternatives = 0;
    for (const SampledSequence& sequence : sequences) {
      alternatives = std::max(alternatives, std::min(sequence.sampling.logprobs, width));
      for (int64_t i = 0; i < sequence.rows; ++i)
        rows.push_back({&sequence, sequence.first_position + offset + i});
    }

    Tensor results =
        Tensor::zeros(kFloat64, {std::ssize(rows), kFirstLikeliest + 2 * alternatives});
    parallel_for(std::ssize(rows), width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const auto& [sequence, position] = rows[row];
        const auto own = logits.elements<float>().subspan(row * width, width);
        double* const result = results.mutable_data<double>() + row * results.dim(1);
        result[kSampledToken] = static_cast<double>(decide_token(*sequence, position, own));
        if (result[kSampledToken] >= 0 && sequence->sampling.logprobs != Sampling::kNoLogprobs)
          write_logprobs(own, sequence->sampling.logprobs, result);
      }
    });
    if (out.size() > 1) out.value(1) = with_new_tokens(in[kSettings], rows, results);
    out.value(0) = std::move(results);
  }

 private:
  enum Input : size_t { kLogits, kSettings, kOffset };
  struct Row {
    const SampledSequence* sequence;
    int64_t position;
  };

  static Tensor with_new_tokens(const Tensor& settings, std::span<const Row> rows,
                                const Tensor& results) {
    Tensor next = settings.clone();
    for (size_t row = 0; row < rows.size(); ++row) {
      const auto& [sequence, position] = rows[row];
      if (position < std::ssize(sequence->tokens) &&
          sequence->tokens[position] == SampledSequence::kUnknownToken)
        next.mutable_data<int32_t>()[&sequence->tokens[position] - settings.data<int32_t>()] =
            static_cast<int32_t>(results.data<double>()[row * results.dim(1) + kSampledToken]);
    }
    return next;
  }
};

}  // namespace

void add_sample_tokens_ops(OpTable& table) {
  table.add<SampleTokens>("troupe.SampleTokens", {.inputs = {2, 3}, .traits = kMakesOutputs});
}

}  // namespace troupe::core
