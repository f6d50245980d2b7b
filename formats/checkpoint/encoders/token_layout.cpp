#include "formats/checkpoint/encoders/token_layout.hpp"

#include <cmath>
#include <limits>

#include "formats/checkpoint/encoders/positions.hpp"

namespace troupe::core {
namespace {

class PaddedLayout final : public TokenLayout {
 public:
  PaddedLayout(const EncoderWriter& writer, const TokenInputs& inputs) : writer_(writer) {
    if (writer.encoder().has_distance_bias) biases_.push_back(distance_bias(writer, inputs.ids));
    const Operand is_token =
        writer.apply({"Unsqueeze"}, {writer.cast(inputs.mask, kBool), writer.list({1, 2})});
    const Operand hidden = writer.scalar(std::numeric_limits<float>::lowest());
    biases_.push_back(writer.apply({"Where"}, {is_token, writer.scalar(0), hidden}));
  }

  Operand arranged(const Operand& numbers) const override { return numbers; }
  Operand padded(const Operand& x) const override { return x; }
  Operand first_tokens(const Operand& x) const override {
    return writer_.apply({"Gather", {{"axis", 1}}}, {x, integer_operand(0)});
  }

  // Spelt as exporters spell it, so that the same rewrites fuse it.
  Operand attended(const EncoderWriter& layer, const Operand& query, const Operand& key,
                   const Operand& value) const override {
    const EncoderDescription& encoder = layer.encoder();
    const int64_t head_size = encoder.width / encoder.heads;
    const auto transposed = [&](const Operand& heads, const std::vector<int64_t>& order) {
      return layer.apply({"Transpose", {{"perm", order}}}, {heads});
    };
    const auto heads_of = [&](const Operand& x) {
      return layer.apply({"Reshape"}, {x, layer.list({0, 0, encoder.heads, head_size})});
    };
    const Operand queries = transposed(heads_of(query), {0, 2, 1, 3});
    const Operand keys = transposed(heads_of(key), {0, 2, 3, 1});
    const Operand values = transposed(heads_of(value), {0, 2, 1, 3});

    Operand scores = layer.apply({"MatMul"}, {queries, keys});
    scores = layer.apply({"Mul"}, {scores, layer.scalar(1 / std::sqrt(head_size))});
    for (const Operand& bias : biases_) scores = layer.apply({"Add"}, {scores, bias});
    const Operand sums = layer.apply({"MatMul"}, {layer.apply({"Softmax"}, {scores}), values});
    return layer.apply({"Reshape"},
                       {transposed(sums, {0, 2, 1, 3}), layer.list({0, 0, encoder.width})});
  }

 private:
  const EncoderWriter& writer_;
  Operands biases_;  // of the scores, which are [batch, heads, length, length]
};

class RaggedLayout final : public TokenLayout {
 public:
  RaggedLayout(const EncoderWriter& writer, const TokenInputs& inputs, Operand places)
      : writer_(writer),
        places_(std::move(places)),
        shape_(writer.apply({"Shape"}, {inputs.mask})),
        lengths_(writer.apply({"ReduceSum", {{"keepdims", 0}}}, {inputs.mask, writer.list({1})})) {
    if (writer.encoder().has_distance_bias) bias_ = distance_bias(writer, inputs.ids);
    const Operand counts = writer.apply({"CumSum"}, {flat(inputs.mask), integer_operand(0)});
    rows_ =
        writer.apply({"Reshape"}, {writer.apply({"Sub"}, {counts, integer_operand(1)}), shape_});
  }

  Operand arranged(const Operand& numbers) const override {
    return writer_.apply({"Gather"}, {flat(writer_.apply({"Expand"}, {numbers, shape_})), places_});
  }
  Operand padded(const Operand& x) const override { return writer_.apply({"Gather"}, {x, rows_}); }
  Operand first_tokens(const Operand& x) const override {
    const Operand rows = writer_.apply({"Gather", {{"axis", 1}}}, {rows_, integer_operand(0)});
    return writer_.apply({"Gather"}, {x, rows});
  }

  Operand attended(const EncoderWriter& layer, const Operand& query, const Operand& key,
                   const Operand& value) const override {
    Operands operands = {query, key, value, lengths_};
    if (bias_) operands.push_back(*bias_);
    return layer.apply(Operation::own("RaggedAttention", {{"heads", layer.encoder().heads}}),
                       operands);
  }

 private:
  Operand flat(const Operand& x) const {
    return writer_.apply({"Reshape"}, {x, writer_.list({-1})});
  }

  const EncoderWriter& writer_;
  Operand places_;
  Operand shape_;
  Operand lengths_;
  Operand rows_;  // of each place; padding has that of its sequence's last token
  std::optional<Operand> bias_;
};

}  // namespace

std::unique_ptr<TokenLayout> padded_layout(const EncoderWriter& writer, const TokenInputs& inputs) {
  return std::make_unique<PaddedLayout>(writer, inputs);
}

std::unique_ptr<TokenLayout> ragged_layout(const EncoderWriter& writer, const TokenInputs& inputs,
                                           const Operand& places) {
  return std::make_unique<RaggedLayout>(writer, inputs, places);
}

}  // namespace troupe::core
