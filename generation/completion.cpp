#include "generation/completion.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "base/error.hpp"

namespace troupe::core {

Token Token::in(const Tensor& results, int64_t row, int64_t position, const Sampling& sampling) {
  const auto own = results.elements<double>().subspan(row * results.dim(1), results.dim(1));
  Token token = {static_cast<int64_t>(own[kSampledToken]), position, own[kSampledLogprob]};
  if (token.id == kLogitsHoldNan) throw ModelError("the logits for position {} hold NaN", position);
  if (token.id < 0) throw InputError("no token is allowed at position {}", position);
  for (size_t at = kFirstLikeliest;
       at < own.size() && std::ssize(token.likeliest) < sampling.logprobs; at += 2)
    token.likeliest.emplace_back(static_cast<int64_t>(own[at]), own[at + 1]);
  return token;
}

void Completion::check(std::optional<int64_t> vocabulary) const {
  const auto check_id = [&](std::string_view whose, int64_t id) {
    const int64_t count = vocabulary.value_or(std::numeric_limits<int32_t>::max());
    if (id < 0) throw InputError("{} id {} is negative", whose, id);
    if (id >= count)
      throw InputError("{} id {} is outside the vocabulary of {} ids", whose, id, count);
  };
  if (prompt.empty()) throw InputError("the prompt is empty");
  for (const int64_t id : prompt) check_id("the prompt's", id);
  for (const auto& [id, bias] : logit_bias) {
    check_id("logit_bias's", id);
    if (!(bias <= std::numeric_limits<float>::max()))
      throw InputError("the logit_bias of id {} is {}", id, bias);
  }
  if (max_tokens < 0) throw InputError("max_tokens is {}", max_tokens);
  sampling.check();
}

std::vector<int32_t> Completion::encoded_biases() const {
  std::vector<int32_t> words;
  for (const auto& [id, bias] : logit_bias)
    words.insert(words.end(),
                 {static_cast<int32_t>(id), std::bit_cast<int32_t>(static_cast<float>(bias))});
  return words;
}

}  // namespace troupe::core
