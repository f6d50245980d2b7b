#include <cmath>

#include "formats/checkpoint/decoder/mixers.hpp"

namespace troupe::core {
namespace {

constexpr PoolKind kRecurrentPool = {.is_recurrent = true};

class GatedDeltaWriter {
 public:
  GatedDeltaWriter(const StepWriter& writer, const GatedDeltaDescription& delta, Operand x)
      : writer_(writer),
        tensors_(writer.tensors()),
        delta_(delta),
        x_(std::move(x)),
        keys_(delta.key_heads * delta.key_size),
        values_(delta.value_heads * delta.value_size),
        channels_(2 * keys_ + values_) {}

  Mixed write() const {
    const auto [signals, gate] =
        two_projections({"linear_attn.in_proj_qkv", "attn_qkv"}, channels_,
                        {"linear_attn.in_proj_z", "attn_gate"}, values_, "attn_qkv_gate");
    const int64_t heads = delta_.value_heads;
    const auto [rate, decay] =
        two_projections({"linear_attn.in_proj_b", "ssm_beta"}, heads,
                        {"linear_attn.in_proj_a", "ssm_alpha"}, heads, "ssm_beta_alpha");
    const Operands inputs = {
        unit_heads(convolved(signals, 0, keys_)), unit_heads(convolved(signals, keys_, keys_)),
        writer_.reshape(convolved(signals, 2 * keys_, values_), {heads, delta_.value_size}),
        log_decay(decay), writer_.apply({"Sigmoid"}, {writer_.project(x_, rate)})};
    const Operation recall = Operation::own(
        "GatedDelta", {{"scale", static_cast<float>(1 / std::sqrt(delta_.key_size))}});
    Operand result = writer_.apply_with_state(recall, kRecurrentPool, inputs)[0];

    // This norm's scales have no offset.
    result = writer_.normalize(result,
                               tensors_.read({"linear_attn.norm", "ssm_norm"}, {delta_.value_size}),
                               writer_.decoder().epsilon);
    return {
        writer_.multiply(writer_.reshape(result, {values_}),
                         writer_.activate(writer_.project(x_, gate))),
        tensors_.projection({"linear_attn.out_proj", "ssm_out"}, writer_.decoder().width, values_)};
  }

 private:
  // A GGUF may have them as one.
  std::pair<Projection, Projection> two_projections(const Names& first, int64_t first_outputs,
                                                    const Names& second, int64_t second_outputs,
                                                    const std::string& fused) const {
    const int64_t width = writer_.decoder().width;
    if (!tensors_.has({fused}))
      return {tensors_.projection(first, first_outputs, width),
              tensors_.projection(second, second_outputs, width)};
    const Projection both = tensors_.projection({fused}, first_outputs + second_outputs, width);
    return {both.rows(0, first_outputs), both.rows(first_outputs, second_outputs)};
  }

  // Queries, keys and values are convolved apart, so that each can be divided by heads.
  Operand convolved(const Projection& signals, int64_t first, int64_t count) const {
    const int64_t taps = delta_.taps;
    const Tensor filters = tensors_.read({"linear_attn.conv1d", "ssm_conv1d"}, {channels_, taps});
    Operands rows = {writer_.project(x_, signals.rows(first, count))};
    if (taps > 1) {
      const Operation earlier = Operation::own("EarlierRows", {}, static_cast<int>(taps - 1));
      rows = joined(writer_.apply_with_state(earlier, kRecurrentPool, rows), rows);
    }
    Operand sum;
    for (int64_t tap = 0; tap < taps; ++tap) {
      Tensor weights(kFloat32, {count});
      for (int64_t i = 0; i < count; ++i)
        weights.mutable_data<float>()[i] = filters.data<float>()[(first + i) * taps + tap];
      const Operand term = writer_.multiply(rows[tap], writer_.constant(weights));
      sum = sum ? writer_.add(sum, term) : term;
    }
    return writer_.activate(sum);
  }

  // In a GGUF, the value heads take turns at the key heads. So there each gets a copy of its own.
  Operand unit_heads(const Operand& x) const {
    constexpr double kLengthEpsilon = 1e-6;
    const int64_t copies = tensors_.is_gguf() ? delta_.value_heads / delta_.key_heads : 1;
    const int64_t size = delta_.key_size;
    const Operand heads = writer_.reshape(writer_.concatenate(Operands(copies, x)),
                                          {copies * delta_.key_heads, size});
    return writer_.normalize(heads, filled(size, 1 / std::sqrt(size)), kLengthEpsilon / size);
  }

  Operand log_decay(const Projection& decay) const {
    const Shape each_head = {delta_.value_heads};
    Tensor slopes = tensors_.read({"linear_attn.A_log", "ssm_a"}, each_head, "");
    if (!tensors_.is_gguf())
      for (float& slope : slopes.mutable_elements<float>()) slope = -std::exp(slope);
    const Operand steps = writer_.add(
        writer_.project(x_, decay),
        writer_.constant(tensors_.read({"linear_attn.dt_bias", "ssm_dt.bias"}, each_head, "")));
    return writer_.multiply(writer_.apply({"Softplus"}, {steps}), writer_.constant(slopes));
  }

  const StepWriter& writer_;
  const DecoderTensors& tensors_;
  const GatedDeltaDescription& delta_;
  Operand x_;
  int64_t keys_;  // the elements of all heads together
  int64_t values_;
  int64_t channels_;
};

}  // namespace

Mixed mix(const StepWriter& writer, const GatedDeltaDescription& delta, const Operand& x,
          SharedByLayers&) {
  return GatedDeltaWriter(writer, delta, x).write();
}

}  // namespace troupe::core
