#include "formats/checkpoint/encoders/encoder_program.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/checkpoint/encoders/positions.hpp"
#include "formats/checkpoint/encoders/sentence_embedding.hpp"

namespace troupe::core {
namespace {

// Each is int64 [batch, length].
struct TokenInputs {
  Operand ids;
  Operand mask;
  Operand types;
};

std::vector<Port> token_ports() {
  const Fact required = {kInt64, Dims{Dim::symbol("batch"), Dim::symbol("length")}};
  Fact optional = required;
  optional.may_be_none = true;
  return {{"input_ids", required}, {"attention_mask", optional}, {"token_type_ids", optional}};
}

TokenInputs checked_inputs(FunctionBuilder& function, const EncoderDescription& encoder,
                           const Operands& parameters) {
  const Operation check =
      Operation::own("EncoderInputs",
                     {{"longest", encoder.longest_sequence()},
                      {"vocabulary", encoder.vocabulary},
                      {"token_types", std::max<int64_t>(encoder.token_types, 1)}},
                     3);
  const Operands inputs = function.add_node({"inputs", check}, parameters);
  return {inputs[0], inputs[1], inputs[2]};
}

Operand embedded_tokens(const EncoderWriter& writer, const TokenInputs& inputs) {
  const EncoderDescription& encoder = writer.encoder();
  const auto look_up = [&](const std::string& table, int64_t rows, const Operand& indices) {
    return writer.apply({"Gather"}, {writer.table(table, rows, encoder.width), indices});
  };
  Operand x = look_up("word_embeddings", encoder.vocabulary, inputs.ids);
  if (encoder.token_types != 0)
    x = writer.apply({"Add"},
                     {x, look_up("token_type_embeddings", encoder.token_types, inputs.types)});
  const Operand positions =
      look_up("position_embeddings", encoder.positions, position_ids(writer, inputs.ids));
  return writer.layer_norm(writer.apply({"Add"}, {x, positions}), "LayerNorm");
}

// What every layer adds to its scores, which are [batch, heads, length, length].
Operands score_biases(const EncoderWriter& writer, const TokenInputs& inputs) {
  Operands biases;
  if (writer.encoder().has_distance_bias) biases.push_back(distance_bias(writer, inputs.ids));
  const Operand is_token =
      writer.apply({"Unsqueeze"}, {writer.cast(inputs.mask, kBool), writer.list({1, 2})});
  const Operand hidden = writer.scalar(std::numeric_limits<float>::lowest());
  biases.push_back(writer.apply({"Where"}, {is_token, writer.scalar(0), hidden}));
  return biases;
}

// Spelt as exporters spell it, so that the same rewrites fuse it.
Operand attended_tokens(const EncoderWriter& writer, const Operand& x, const Operands& biases) {
  const EncoderDescription& encoder = writer.encoder();
  const int64_t head_size = encoder.width / encoder.heads;
  const auto transposed = [&](const Operand& heads, const std::vector<int64_t>& order) {
    return writer.apply({"Transpose", {{"perm", order}}}, {heads});
  };
  const auto heads_of = [&](const std::string& name) {
    return writer.apply({"Reshape"}, {writer.project(x, name, encoder.width, encoder.width),
                                      writer.list({0, 0, encoder.heads, head_size})});
  };
  const Operand queries = transposed(heads_of(encoder.attention.query), {0, 2, 1, 3});
  const Operand keys = transposed(heads_of(encoder.attention.key), {0, 2, 3, 1});
  const Operand values = transposed(heads_of(encoder.attention.value), {0, 2, 1, 3});

  Operand scores = writer.apply({"MatMul"}, {queries, keys});
  scores = writer.apply({"Mul"}, {scores, writer.scalar(1 / std::sqrt(head_size))});
  for (const Operand& bias : biases) scores = writer.apply({"Add"}, {scores, bias});
  const Operand sums = writer.apply({"MatMul"}, {writer.apply({"Softmax"}, {scores}), values});
  return writer.apply({"Reshape"},
                      {transposed(sums, {0, 2, 1, 3}), writer.list({0, 0, encoder.width})});
}

// All that follows attention, where tokens no longer meet.
Operand rest_of_layer(const EncoderWriter& writer, Operand x, const Operand& attended) {
  const EncoderDescription& encoder = writer.encoder();
  const int64_t width = encoder.width;
  const int64_t size = encoder.feed_forward_size;
  const auto add_result = [&](const Operand& result, const std::string& norm) {
    x = writer.layer_norm(writer.apply({"Add"}, {result, x}), norm);
  };
  add_result(writer.project(attended, encoder.attention.output, width, width),
             encoder.attention.norm);
  const Operand hidden =
      writer.apply(encoder.activation, {writer.project(x, "intermediate.dense", size, width)});
  add_result(writer.project(hidden, "output.dense", width, size), "output.LayerNorm");
  return x;
}

Operand first_tokens(const EncoderWriter& writer, const Operand& x) {
  return writer.apply({"Gather", {{"axis", 1}}}, {x, integer_operand(0)});
}

// As [batch, length, width], or as [batch, width] if only the first tokens' are wanted.
Operand hidden_states(const EncoderWriter& writer, const TokenInputs& inputs, bool only_first) {
  const int64_t layers = writer.encoder().layers;
  Operand x = embedded_tokens(writer.of_module("embeddings"), inputs);
  const Operands biases = score_biases(writer.of_module("encoder"), inputs);
  for (int64_t index = 0; index < layers; ++index) {
    const EncoderWriter layer = writer.of_module(fmt::format("encoder.layer.{}", index));
    Operand attended = attended_tokens(layer, x, biases);
    if (only_first && index + 1 == layers) {
      x = first_tokens(layer, x);
      attended = first_tokens(layer, attended);
    }
    x = rest_of_layer(layer, x, attended);
  }
  return x;
}

Operand class_logits(const EncoderWriter& writer, const Operand& x, int64_t labels) {
  const ClassifierNames& names = writer.encoder().classifier;
  const int64_t width = writer.encoder().width;
  const Operand hidden = writer.apply({"Tanh"}, {writer.project(x, names.hidden, width, width)});
  return writer.project(hidden, names.output, labels, width);
}

}  // namespace

Program encoder_program(const EncoderDescription& encoder, const EncoderHead& head,
                        CheckpointWeights& weights) {
  Program program = {.inputs = token_ports()};
  FunctionBuilder function(program, FunctionBuilder::reserve(program), "the encoder");
  Operands parameters;
  for (const Port& port : program.inputs) parameters.push_back(function.define(port.name));
  Operands results;
  const auto add_output = [&](const std::string& name, const Operand& result, const Dims& shape) {
    program.outputs.push_back({name, {kFloat32, shape}});
    results.push_back(result);
  };

  const Dims tokens = program.inputs[0].declared.shape.dims();
  const EncoderWriter writer(function, encoder, weights);
  const TokenInputs inputs = checked_inputs(function, encoder, parameters);
  const auto* classifier = std::get_if<SequenceClassifier>(&head);
  const Operand x = hidden_states(writer, inputs, classifier != nullptr);
  if (classifier != nullptr)
    add_output("logits", class_logits(writer, x, classifier->labels),
               {tokens[0], classifier->labels});
  else
    add_output("last_hidden_state", x, {tokens[0], tokens[1], encoder.width});
  if (const auto* modules = std::get_if<SentenceModules>(&head))
    add_output("sentence_embedding",
               sentence_embedding(writer.of_module("pooling"), *modules, x, inputs.mask),
               {tokens[0], modules->width(encoder.width)});

  function.finish(parameters, results);
  for (size_t i = 0; i < parameters.size(); ++i)
    program.functions[Program::kEntry].variables[i].fact = program.inputs[i].declared;
  return program;
}

}  // namespace troupe::core
