// A head's key is K c and its value is V c, for the cached latent vector c. So its query is
// multiplied by K once, it attends to the latent vectors themselves, and V is applied to the
// result.

#include "formats/checkpoint/decoder/mixers.hpp"

namespace troupe::core {
namespace {

// These two norms do not take the model's.
constexpr double kLatentEpsilon = 1e-6;

struct HeadMatrices {
  std::vector<Matrix> query_to_latent;
  std::vector<Matrix> latent_to_value;
};

HeadMatrices head_matrices(const DecoderTensors& tensors,
                           const LatentAttentionDescription& attention) {
  const int64_t heads = attention.heads;
  const int64_t latent = attention.latent_size;
  const int64_t key_size = attention.unrotated_size;
  if (tensors.has({"attn_k_b"}))
    return {tensors.weights().matrices(tensors.find({"attn_k_b"}), heads, latent, key_size),
            tensors.weights().matrices(tensors.find({"attn_v_b"}), heads, attention.value_size,
                                       latent)};
  const int64_t rows = key_size + attention.value_size;
  const Matrix all = tensors.matrix({"self_attn.kv_b_proj", "attn_kv_b"}, heads * rows, latent);
  HeadMatrices matrices;
  for (int64_t head = 0; head < heads; ++head) {
    matrices.query_to_latent.push_back(all.rows(head * rows, key_size).transposed());
    matrices.latent_to_value.push_back(all.rows(head * rows + key_size, attention.value_size));
  }
  return matrices;
}

Operand normalized_latent(const StepWriter& writer, const Operand& x, const Names& names,
                          int64_t size) {
  return writer.normalize(x, writer.tensors().read(names, {size}), kLatentEpsilon);
}

// As [rows, heads, size], with the part to rotate last.
Operand latent_queries(const StepWriter& writer, const LatentAttentionDescription& attention,
                       Operand x) {
  const int64_t size = attention.unrotated_size + attention.rotated_size;
  Names names = {"self_attn.q_proj", "attn_q"};
  int64_t depth = writer.decoder().width;
  if (const int64_t rank = attention.query_rank; rank != 0) {
    x = writer.project(x, {"self_attn.q_a_proj", "attn_q_a"}, rank, depth);
    x = normalized_latent(writer, x, {"self_attn.q_a_layernorm", "attn_q_a_norm"}, rank);
    names = {"self_attn.q_b_proj", "attn_q_b"};
    depth = rank;
  }
  return writer.reshape(writer.project(x, names, attention.heads * size, depth),
                        {attention.heads, size});
}

}  // namespace

Mixed mix(const StepWriter& writer, const LatentAttentionDescription& attention, const Operand& x,
          SharedByLayers& shared) {
  const int64_t width = writer.decoder().width;
  const int64_t latent_size = attention.latent_size;
  const int64_t rotated_size = attention.rotated_size;
  const auto rotated_end = [&](const Operand& vectors, int64_t heads, int64_t first) {
    return shared.rotations.rotate(writer, writer.slice(vectors, first, rotated_size),
                                   attention.rotary, heads, rotated_size);
  };
  const HeadMatrices matrices = head_matrices(writer.tensors(), attention);

  Operand queries = latent_queries(writer, attention, x);
  const Operand unrotated = writer.slice(queries, 0, attention.unrotated_size);
  queries = writer.concatenate({writer.project_slots(unrotated, matrices.query_to_latent),
                                rotated_end(queries, attention.heads, attention.unrotated_size)});

  Operand keys = writer.project(x, {"self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa"},
                                latent_size + rotated_size, width);
  keys = writer.reshape(keys, {1, latent_size + rotated_size});
  const Operand latent =
      normalized_latent(writer, writer.slice(keys, 0, latent_size),
                        {"self_attn.kv_a_layernorm", "attn_kv_a_norm"}, latent_size);
  keys = writer.concatenate({latent, rotated_end(keys, 1, latent_size)});

  const Operation attend =
      Operation::own("PagedAttention",
                     {{"scale", static_cast<float>(attention.scale)}, {"value_size", latent_size}});
  const Operand result = writer.apply_with_state(attend, {}, {queries, keys})[0];
  const int64_t values = attention.heads * attention.value_size;
  return {writer.reshape(writer.project_slots(result, matrices.latent_to_value), {values}),
          writer.tensors().projection({"self_attn.o_proj", "attn_output"}, width, values)};
}

}  // namespace troupe::core
