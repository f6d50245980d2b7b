#include "formats/checkpoint/encoders/encoder_program.hpp"

#include <algorithm>

#include "formats/checkpoint/encoders/positions.hpp"
#include "formats/checkpoint/encoders/sentence_embedding.hpp"
#include "formats/checkpoint/encoders/token_layout.hpp"

namespace troupe::core {
namespace {

std::vector<Port> token_ports(Padding padding) {
  const Fact required = {kInt64, Dims{Dim::symbol("batch"), Dim::symbol("length")}};
  Fact optional = required;
  optional.may_be_none = true;
  std::vector<Port> ports = {
      {"input_ids", required}, {"attention_mask", optional}, {"token_type_ids", optional}};
  if (padding == Padding::kSkipped)
    ports.push_back({"places", {kInt64, Dims{Dim::symbol("tokens")}}});
  return ports;
}

TokenInputs checked_inputs(FunctionBuilder& function, const EncoderDescription& encoder,
                           const Operands& parameters) {
  const Operation check =
      Operation::own("EncoderInputs",
                     {{"longest", encoder.longest_sequence()},
                      {"vocabulary", encoder.vocabulary},
                      {"token_types", std::max<int64_t>(encoder.token_types, 1)}},
                     3);
  const Operands inputs =
      function.add_node({"inputs", check}, {parameters[0], parameters[1], parameters[2]});
  return {inputs[0], inputs[1], inputs[2]};
}

Operand embedded_tokens(const EncoderWriter& writer, const TokenInputs& inputs,
                        const TokenLayout& layout) {
  const EncoderDescription& encoder = writer.encoder();
  const auto look_up = [&](const std::string& table, int64_t rows, const Operand& indices) {
    return writer.apply({"Gather"},
                        {writer.table(table, rows, encoder.width), layout.arranged(indices)});
  };
  Operand x = look_up("word_embeddings", encoder.vocabulary, inputs.ids);
  if (encoder.token_types != 0)
    x = writer.apply({"Add"},
                     {x, look_up("token_type_embeddings", encoder.token_types, inputs.types)});
  const Operand positions =
      look_up("position_embeddings", encoder.positions, position_ids(writer, inputs.ids));
  return writer.layer_norm(writer.apply({"Add"}, {x, positions}), "LayerNorm");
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

// In the layout, or as [batch, width] if only the first tokens' are wanted.
Operand hidden_states(const EncoderWriter& writer, const TokenInputs& inputs,
                      const TokenLayout& layout, bool only_first) {
  const EncoderDescription& encoder = writer.encoder();
  Operand x = embedded_tokens(writer.of_module("embeddings"), inputs, layout);
  for (int64_t index = 0; index < encoder.layers; ++index) {
    const EncoderWriter layer = writer.of_module(fmt::format("encoder.layer.{}", index));
    const auto project = [&](const std::string& name) {
      return layer.project(x, name, encoder.width, encoder.width);
    };
    const Operand query = project(encoder.attention.query);
    const Operand key = project(encoder.attention.key);
    Operand attended = layout.attended(layer, query, key, project(encoder.attention.value));
    if (only_first && index + 1 == encoder.layers) {
      x = layout.first_tokens(x);
      attended = layout.first_tokens(attended);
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

Program encoder_program(const EncoderDescription& encoder, const EncoderHead& head, Padding padding,
                        CheckpointWeights& weights) {
  Program program = {.inputs = token_ports(padding)};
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
  const EncoderWriter layers = writer.of_module("encoder");
  const auto layout = padding == Padding::kSkipped ? ragged_layout(layers, inputs, parameters[3])
                                                   : padded_layout(layers, inputs);
  const Operand x = hidden_states(writer, inputs, *layout, classifier != nullptr);
  if (classifier != nullptr)
    add_output("logits", class_logits(writer, x, classifier->labels),
               {tokens[0], classifier->labels});
  else if (padding == Padding::kComputed)
    add_output("last_hidden_state", x, {tokens[0], tokens[1], encoder.width});
  if (const auto* modules = std::get_if<SentenceModules>(&head))
    add_output(
        "sentence_embedding",
        sentence_embedding(writer.of_module("pooling"), *modules, layout->padded(x), inputs.mask),
        {tokens[0], modules->width(encoder.width)});

  function.finish(parameters, results);
  for (size_t i = 0; i < parameters.size(); ++i)
    program.functions[Program::kEntry].variables[i].fact = program.inputs[i].declared;
  return program;
}

}  // namespace troupe::core
