#include "formats/checkpoint/decoder/decoder_tensors.hpp"

#include <charconv>

namespace troupe::core {
namespace {

// A multimodal checkpoint has other models beside this one.
std::string text_model_prefix(const CheckpointWeights& weights) {
  for (const std::string prefix :
       {"model.language_model.", "language_model.model.", "language_model.", ""})
    if (weights.has(prefix + "embed_tokens.weight")) return prefix;
  return "model.";
}

}  // namespace

Projection Projection::rows(int64_t first, int64_t count) const {
  return {matrix.rows(first, count), bias ? bias.view(first, {count}) : bias};
}

DecoderTensors::DecoderTensors(CheckpointWeights& weights, bool is_gguf)
    : weights_(&weights), is_gguf_(is_gguf), prefix_(is_gguf ? "" : text_model_prefix(weights)) {}

DecoderTensors DecoderTensors::of_layer(int64_t layer) const {
  DecoderTensors tensors = *this;
  tensors.prefix_ = fmt::format("{}{}.", layers_prefix(), layer);
  return tensors;
}

DecoderTensors DecoderTensors::outer() const {
  DecoderTensors tensors = *this;
  tensors.prefix_.clear();
  return tensors;
}

bool DecoderTensors::has(const Names& names, const std::string& suffix) const {
  return weights_->has(find(names, suffix));
}

std::string DecoderTensors::find(const Names& names, const std::string& suffix) const {
  const auto whole = [&](const std::string& name) { return prefix_ + name + suffix; };
  for (const std::string& name : names)
    if (weights_->has(whole(name))) return whole(name);
  return whole(is_gguf_ ? names.back() : names.front());
}

Tensor DecoderTensors::read(const Names& names, const Shape& shape,
                            const std::string& suffix) const {
  return weights_->read_floats(find(names, suffix), shape);
}

Matrix DecoderTensors::matrix(const Names& names, int64_t outputs, int64_t inputs) const {
  return weights_->matrix(find(names), outputs, inputs);
}

Projection DecoderTensors::projection(const Names& names, int64_t outputs, int64_t inputs) const {
  return {matrix(names, outputs, inputs),
          has(names, ".bias") ? read(names, {outputs}, ".bias") : Tensor()};
}

void DecoderTensors::refuse_unused(FunctionRef<bool(int64_t, std::string_view)> is_spare) const {
  const std::string layers = layers_prefix();
  for (const std::string& name : weights_->unused()) {
    if (!name.starts_with(prefix_)) continue;
    int64_t layer = -1;
    const char* rest = name.data() + prefix_.size();
    if (name.starts_with(layers))
      rest = std::from_chars(name.data() + layers.size(), name.data() + name.size(), layer).ptr;
    if (!is_spare(layer, rest))
      throw ModelError("tensor \"{}\" has no use in this family, as far as it is implemented",
                       printable(name));
  }
}

}  // namespace troupe::core
