#include "formats/checkpoint/decoder/mixers.hpp"

namespace troupe::core {
namespace {

class AttentionWriter {
 public:
  AttentionWriter(const StepWriter& writer, const AttentionDescription& attention,
                  SharedByLayers& shared)
      : writer_(writer),
        tensors_(writer.tensors()),
        attention_(attention),
        shared_(shared),
        size_(attention.head_size),
        query_size_(attention.is_gated ? 2 * size_ : size_) {}

  Mixed write(const Operand& x) const {
    const Operand queries = heads_of(x, kQuery, attention_.heads, query_size_);
    Operands inputs = {finished_queries(queries)};
    inputs = joined(inputs, attention_.source_layer
                                ? shared_.keys_and_values.at(*attention_.source_layer)
                                : shared_.keys_and_values[shared_.layer] = keys_and_values(x));
    if (attention_.has_sinks)
      inputs.push_back(writer_.constant(
          tensors_.read({"self_attn.sinks", "attn_sinks.weight"}, {attention_.heads}, "")));

    Operation attend =
        Operation::own("PagedAttention", {{"scale", static_cast<float>(attention_.scale)}});
    Operand result = writer_.apply_with_state(attend, {.window = attention_.window}, inputs)[0];
    if (attention_.is_gated)
      result = writer_.multiply(result,
                                writer_.apply({"Sigmoid"}, {writer_.slice(queries, size_, size_)}));
    const int64_t width = attention_.heads * size_;
    return {
        writer_.reshape(result, {width}),
        tensors_.projection({"self_attn.o_proj", "attn_output"}, writer_.decoder().width, width)};
  }

 private:
  enum Part { kQuery, kKey, kValue };

  Projection projection_of(Part part) const {
    const int64_t width = writer_.decoder().width;
    const int64_t queries = attention_.heads * query_size_;
    const int64_t keys = attention_.key_heads * size_;
    const int64_t outputs = part == kQuery ? queries : keys;
    if (const Names fused = {"self_attn.qkv_proj", "attn_qkv"}; tensors_.has(fused)) {
      const int64_t firsts[] = {0, queries, queries + keys};
      return tensors_.projection(fused, queries + 2 * keys, width).rows(firsts[part], outputs);
    }
    const Names names[] = {{"self_attn.q_proj", "attn_q"},
                           {"self_attn.k_proj", "attn_k"},
                           {"self_attn.v_proj", "attn_v"}};
    return tensors_.projection(names[part], outputs, width);
  }

  Operand heads_of(const Operand& x, Part part, int64_t heads, int64_t size) const {
    return writer_.reshape(writer_.project(x, projection_of(part)), {heads, size});
  }

  Operand positioned(Operand x, const Names& norm, int64_t heads) const {
    if (attention_.normalizes_heads) x = writer_.normalize(x, norm, size_);
    if (!attention_.rotary) return x;
    return shared_.rotations.rotate(writer_, x, *attention_.rotary, heads, size_);
  }

  Operand finished_queries(Operand queries) const {
    if (attention_.is_gated) queries = writer_.slice(queries, 0, size_);
    queries = positioned(queries, {"self_attn.q_norm", "attn_q_norm"}, attention_.heads);
    return attention_.query_growth == 0 ? queries : writer_.multiply(queries, query_factors());
  }

  Operand query_factors() const {
    const Operand one = writer_.scalar(1);
    const Operand periods = writer_.apply(
        {"Div"}, {float_positions(writer_), writer_.scalar(attention_.query_growth_period)});
    const Operand logarithm =
        writer_.apply({"Log"}, {writer_.add(writer_.apply({"Floor"}, {periods}), one)});
    return writer_.add(writer_.scale(logarithm, attention_.query_growth), one);
  }

  Operands keys_and_values(const Operand& x) const {
    const int64_t heads = attention_.key_heads;
    const Operand keys = heads_of(x, kKey, heads, size_);
    Operand values = attention_.values_are_keys ? keys : heads_of(x, kValue, heads, size_);
    if (attention_.normalizes_values)
      values = writer_.normalize(values, filled(size_, 1), writer_.decoder().epsilon);
    return {positioned(keys, {"self_attn.k_norm", "attn_k_norm"}, heads), values};
  }

  const StepWriter& writer_;
  const DecoderTensors& tensors_;
  const AttentionDescription& attention_;
  SharedByLayers& shared_;
  int64_t size_;
  int64_t query_size_;  // of a head, with its gate
};

}  // namespace

Mixed mix(const StepWriter& writer, const AttentionDescription& attention, const Operand& x,
          SharedByLayers& shared) {
  return AttentionWriter(writer, attention, shared).write(x);
}

}  // namespace troupe::core
