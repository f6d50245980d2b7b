#include "graph/sampling.hpp"

#include <cmath>

#include "graph/words.hpp"

namespace troupe::core {

void Sampling::check() const {
  if (!std::isfinite(temperature) || temperature < 0)
    throw InputError("the temperature is {}, not a number from 0 up", temperature);
  if (top_k < 0) throw InputError("top_k is {}, not a number from 0 up", top_k);
  if (!(top_p > 0 && top_p <= 1)) throw InputError("top_p is {}, not above 0 and at most 1", top_p);
  if (!(min_p >= 0 && min_p <= 1)) throw InputError("min_p is {}, not from 0 to 1", min_p);
  if (!std::isnormal(static_cast<float>(repetition_penalty)) || repetition_penalty < 0)
    throw InputError("repetition_penalty is {}, not a number above 0", repetition_penalty);
  if (!std::isfinite(static_cast<float>(presence_penalty)))
    throw InputError("presence_penalty is {}", presence_penalty);
  if (!std::isfinite(static_cast<float>(frequency_penalty)))
    throw InputError("frequency_penalty is {}", frequency_penalty);
  if (logprobs < kNoLogprobs || logprobs > kMostLogprobs)
    throw InputError("logprobs is {}, not from 0 to {}", logprobs, kMostLogprobs);
}

Tensor encoded(std::span<const SampledSequence> sequences) {
  WordWriter words;
  for (const SampledSequence& sequence : sequences) {
    words.write(sequence.sampling);
    words.write(sequence.rows);
    words.write(sequence.first_position);
    words.write(sequence.prompt_length);
    words.write_list(sequence.tokens);
    words.write_list(sequence.biases);
    words.write_list(sequence.allowed);
  }
  return std::move(words).finish();
}

std::vector<SampledSequence> sampled_sequences_in(const Tensor& tensor, int64_t rows) {
  WordReader words(tensor);
  std::vector<SampledSequence> sequences;
  for (int64_t row = 0; row < rows; row += sequences.back().rows) {
    const SampledSequence& sequence = sequences.emplace_back(SampledSequence{
        words.read<Sampling>(), words.read<int32_t>(), words.read<int32_t>(), words.read<int32_t>(),
        words.read_list(), words.read_list(), words.read_list()});
    sequence.sampling.check();
    if (sequence.rows < 1 || sequence.rows > rows - row || sequence.first_position < 0 ||
        sequence.prompt_length < 0 || sequence.biases.size() % 2 != 0)
      throw InputError("the settings of sampling do not describe {} rows", rows);
  }
  return sequences;
}

}  // namespace troupe::core
