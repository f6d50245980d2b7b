#include "formats/checkpoint/encoders/sentence_embedding.hpp"

#include <cmath>

namespace troupe::core {
namespace {

// The floors by which sentence-transformers keeps from dividing by zero.
constexpr double kLeastTotalWeight = 1e-9;
constexpr double kLeastLength = 1e-12;

// Either end may be padded.
Operand token_at_end(const EncoderWriter& writer, const Operand& x, const Operand& mask,
                     bool is_last) {
  const Operand index =
      writer.apply({"ArgMax", {{"axis", 1}, {"select_last_index", int64_t{is_last}}}}, {mask});
  return writer.apply({"GatherND", {{"batch_dims", 1}}}, {x, index});
}

Operand maximum_of_tokens(const EncoderWriter& writer, const Operand& x, const Operand& mask) {
  const Operand is_token =
      writer.apply({"Unsqueeze"}, {writer.cast(mask, kBool), writer.list({2})});
  const Operand masked = writer.apply({"Where"}, {is_token, x, writer.scalar(-INFINITY)});
  return writer.apply({"ReduceMax", {{"keepdims", 0}}}, {masked, writer.list({1})});
}

Operand mean_of_tokens(const EncoderWriter& writer, Pooling pooling, const Operand& x,
                       const Operand& mask) {
  const Operand tokens_axis = writer.list({1});
  Operand weights = writer.cast(mask, kFloat32);
  if (pooling == Pooling::kWeightedMean) {
    const Operand ones =
        writer.apply({"Expand"}, {writer.scalar(1), writer.apply({"Shape"}, {mask})});
    weights =
        writer.apply({"Mul"}, {weights, writer.apply({"CumSum"}, {ones, integer_operand(1)})});
  }
  const Operand as_row = writer.apply({"Unsqueeze"}, {weights, tokens_axis});
  const Operand sum =
      writer.apply({"Squeeze"}, {writer.apply({"MatMul"}, {as_row, x}), tokens_axis});
  Operand total = writer.apply({"Max"}, {writer.apply({"ReduceSum"}, {weights, tokens_axis}),
                                         writer.scalar(kLeastTotalWeight)});
  if (pooling == Pooling::kSumOverRoot) total = writer.apply({"Sqrt"}, {total});
  return writer.apply({"Div"}, {sum, total});
}

Operand pooled(const EncoderWriter& writer, Pooling pooling, const Operand& x,
               const Operand& mask) {
  if (pooling == Pooling::kFirst || pooling == Pooling::kLast)
    return token_at_end(writer, x, mask, pooling == Pooling::kLast);
  if (pooling == Pooling::kMaximum) return maximum_of_tokens(writer, x, mask);
  return mean_of_tokens(writer, pooling, x, mask);
}

Operand of_unit_length(const EncoderWriter& writer, const Operand& x) {
  const Operand length = writer.apply({"ReduceL2"}, {x, writer.list({1})});
  return writer.apply({"Div"}, {x, writer.apply({"Max"}, {length, writer.scalar(kLeastLength)})});
}

}  // namespace

Operand sentence_embedding(const EncoderWriter& writer, const SentenceModules& modules,
                           const Operand& x, const Operand& mask) {
  Operands parts;
  for (const Pooling pooling : modules.poolings) parts.push_back(pooled(writer, pooling, x, mask));
  Operand embedding = parts.size() == 1 ? parts[0] : writer.apply({"Concat", {{"axis", 1}}}, parts);
  int64_t width = std::ssize(parts) * writer.encoder().width;

  for (const auto& step : modules.steps) {
    if (const auto* dense = std::get_if<DenseModule>(&step)) {
      const EncoderWriter module = writer.of_module(dense->folder);
      embedding = module.project(embedding, "linear", dense->outputs, width, dense->has_bias);
      embedding = module.apply(dense->activation, {embedding});
      width = dense->outputs;
    } else {
      embedding = of_unit_length(writer, embedding);
    }
  }
  return modules.kept_columns == 0 ? embedding : writer.leading(embedding, modules.kept_columns);
}

}  // namespace troupe::core
