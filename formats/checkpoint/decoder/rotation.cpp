#include "formats/checkpoint/decoder/rotation.hpp"

#include <set>

namespace troupe::core {

Rotations::Rotations(const DecoderDescription& decoder) {
  std::set<int64_t> starts;
  for (const LayerDescription& layer : decoder.layers) {
    if (const auto* attention = std::get_if<AttentionDescription>(&layer.mixer))
      if (attention->rotary) starts.insert(attention->rotary->long_from);
    if (const auto* latent = std::get_if<LatentAttentionDescription>(&layer.mixer))
      starts.insert(latent->rotary.long_from);
  }
  regime_starts_.assign(starts.upper_bound(0), starts.end());
}

// Each row is a batch of its own, with one token.
Operand Rotations::rotate(const StepWriter& writer, const Operand& x,
                          const RotaryDescription& rotary, int64_t heads, int64_t size) {
  const Operation rotation = {"RotaryEmbedding",
                              {{"rotary_embedding_dim", 2 * std::ssize(rotary.frequencies)},
                               {"interleaved", int64_t{rotary.pairs_neighbours}}}};
  const Operands inputs =
      joined({writer.reshape(x, {heads, 1, size})}, cosines_and_sines(writer, rotary));
  return writer.reshape(writer.apply(rotation, inputs), {heads, size});
}

Operand Rotations::frequencies_of(const StepWriter& writer, const RotaryDescription& rotary) const {
  std::vector<float> table = rotary.frequencies;
  if (rotary.long_from == 0) return writer.constant(Tensor::list(table));
  for (const int64_t start : regime_starts_)
    std::ranges::copy(start >= rotary.long_from ? rotary.long_frequencies : rotary.frequencies,
                      std::back_inserter(table));
  const Shape by_regime = {std::ssize(regime_starts_) + 1, 1, std::ssize(rotary.frequencies)};
  return writer.apply({"Gather"},
                      {writer.constant(Tensor::of(by_regime, table)), writer.input(kStepRegimes)});
}

const Operands& Rotations::cosines_and_sines(const StepWriter& writer,
                                             const RotaryDescription& rotary) {
  for (const auto& [known, both] : known_)
    if (known == rotary) return both;
  const Operand angles = writer.multiply(float_positions(writer), frequencies_of(writer, rotary));
  const Operands both = {writer.scale(writer.apply({"Cos"}, {angles}), rotary.magnitude),
                         writer.scale(writer.apply({"Sin"}, {angles}), rotary.magnitude)};
  return known_.emplace_back(rotary, both).second;
}

Operand float_positions(const StepWriter& writer) {
  const Operation cast = Operation::cast_to(kFloat32);
  return writer.reshape(writer.apply(cast, {writer.input(kStepPositions)}), {1, 1});
}

}  // namespace troupe::core
