#include "formats/checkpoint/decoder/decoder_step.hpp"

#include <cmath>

#include "formats/checkpoint/decoder/feed_forward.hpp"
#include "formats/checkpoint/decoder/mixers.hpp"

namespace troupe::core {
namespace {

// The embeddings of all layers, as [rows, layers * size].
Operand layer_embeddings(const StepWriter& writer, const Operand& embedded) {
  const DecoderDescription& decoder = writer.decoder();
  const int64_t size = decoder.layer_embedding_size;
  const int64_t layers = std::ssize(decoder.layers);
  const Operand own = writer.embed(
      PackedMatrix(writer.tensors().matrix({"embed_tokens_per_layer", "per_layer_token_embd"},
                                           decoder.layer_embedding_vocabulary, layers * size)));
  Operand projected =
      writer.project(embedded, {"per_layer_model_projection", "per_layer_model_proj"},
                     layers * size, decoder.width);
  projected = writer.reshape(writer.scale(projected, 1 / std::sqrt(decoder.width)), {layers, size});
  projected =
      writer.normalize(projected, {"per_layer_projection_norm", "per_layer_proj_norm"}, size);
  const Operand sum =
      writer.add(writer.reshape(projected, {layers * size}), writer.scale(own, std::sqrt(size)));
  return writer.scale(sum, 1 / std::sqrt(2.0));
}

Operand with_layer_embedding(const StepWriter& writer, const Operand& x, const Operand& embedding) {
  const int64_t width = writer.decoder().width;
  const int64_t size = writer.decoder().layer_embedding_size;
  const Operand gate =
      writer.activate(writer.project(x, {"per_layer_input_gate", "inp_gate"}, size, width));
  const Operand result = writer.project(writer.multiply(gate, embedding),
                                        {"per_layer_projection", "proj"}, width, size);
  return writer.add(x, writer.normalize(result, {"post_per_layer_input_norm", "post_norm"}, width));
}

Operand write_layer(const StepWriter& writer, Operand x, const Operand& embeddings,
                    SharedByLayers& shared) {
  const DecoderDescription& decoder = writer.decoder();
  const LayerDescription& layer = decoder.layers[shared.layer];
  const auto add_result = [&](const Operand& result, const Names& norm) {
    x = writer.add(
        x, decoder.normalizes_results ? writer.normalize(result, norm, decoder.width) : result);
  };
  // After the last mixer, only the rows whose logits are wanted matter.
  const auto needed = [&](const Operand& rows) {
    if (&layer != &decoder.layers.back()) return rows;
    return writer.apply({"Gather"}, {rows, writer.input(kStepKeptRows)});
  };

  const Operand normalized = writer.normalize(x, {"input_layernorm", "attn_norm"}, decoder.width);
  const Mixed mixed = std::visit(
      [&](const auto& mixer) { return mix(writer, mixer, normalized, shared); }, layer.mixer);
  x = needed(x);
  add_result(writer.project(needed(mixed.rows), mixed.output),
             {"post_attention_layernorm", "post_attention_norm"});
  add_result(feed_forward(writer, layer, x), {"post_feedforward_layernorm", "post_ffw_norm"});

  if (const int64_t size = decoder.layer_embedding_size; size != 0)
    x = with_layer_embedding(writer, x,
                             needed(writer.slice(embeddings, shared.layer * size, size)));
  if (!decoder.scales_layers) return x;
  return writer.multiply(x, writer.constant(writer.tensors().read(
                                {"layer_scalar", "layer_output_scale.weight"}, {1}, "")));
}

Operand logits_of(const StepWriter& writer, const Operand& x, const PackedMatrix& table) {
  const DecoderDescription& decoder = writer.decoder();
  const DecoderTensors outer = writer.tensors().outer();
  const Names head = {"lm_head", "language_model.lm_head", "output"};
  const Operand normalized = writer.normalize(x, {"norm", "output_norm"}, decoder.width);
  Operand logits =
      decoder.ties_embeddings.value_or(!outer.has(head))
          ? writer.project(normalized, table)
          : writer.project(normalized, outer.projection(head, decoder.vocabulary, decoder.width));
  if (decoder.logit_softcap == 0) return logits;
  const Operand cap = writer.scalar(decoder.logit_softcap);
  return writer.multiply(writer.apply({"Tanh"}, {writer.apply({"Div"}, {logits, cap})}), cap);
}

// What checkpoints hold that no arithmetic of the decoder reads.
bool is_spare(const DecoderDescription& decoder, int64_t layer, std::string_view name) {
  const auto mentions = [&](std::string_view word) { return name.find(word) != name.npos; };
  if (mentions("rotary_emb.inv_freq") || mentions("attn_rot_embd")) return true;
  // Layers that guess further tokens.
  if (name.starts_with("mtp.") || layer >= std::ssize(decoder.layers)) return true;
  const auto* attention =
      layer < 0 ? nullptr : std::get_if<AttentionDescription>(&decoder.layers[layer].mixer);
  return attention != nullptr && attention->source_layer &&
         std::ranges::any_of(std::array{"attn.k_", "attn.v_", "attn_k", "attn_v"}, mentions);
}

}  // namespace

StepDecoder decoder_step(const DecoderDescription& decoder, const DecoderTensors& tensors) {
  StepBuilder step;
  const StepWriter writer(step, decoder, tensors, "decoder");
  const PackedMatrix table(
      tensors.matrix({"embed_tokens", "token_embd"}, decoder.vocabulary, decoder.width));
  Operand x = writer.scale(writer.embed(table), decoder.embedding_scale);
  const Operand embeddings =
      decoder.layer_embedding_size == 0 ? nullptr : layer_embeddings(writer, x);

  SharedByLayers shared = {Rotations(decoder)};
  for (; shared.layer < std::ssize(decoder.layers); ++shared.layer)
    x = write_layer(writer.of_layer(shared.layer), x, embeddings, shared);
  const Operand logits = logits_of(writer, x, table);
  tensors.refuse_unused(
      [&](int64_t layer, std::string_view name) { return is_spare(decoder, layer, name); });

  StepDecoder result = std::move(step).finish(logits);
  result.vocabulary = decoder.vocabulary;
  result.regime_starts = shared.rotations.regime_starts();
  return result;
}

}  // namespace troupe::core
