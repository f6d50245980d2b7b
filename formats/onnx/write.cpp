#include "formats/onnx/write.hpp"

#include <protozero/pbf_writer.hpp>

#include "formats/onnx/fields.hpp"
#include "formats/onnx/tensor_proto.hpp"

namespace troupe::core::onnx {
namespace {

// Each message is encoded by itself, since protozero would leave out a nested one that is empty,
// and an empty shape or size has a meaning.
class Encoder {
 public:
  Encoder& integer(uint32_t field, int64_t value) {
    protozero::pbf_writer(bytes_).add_int64(field, value);
    return *this;
  }

  Encoder& real(uint32_t field, float value) {
    protozero::pbf_writer(bytes_).add_float(field, value);
    return *this;
  }

  // A string or a message.
  Encoder& bytes(uint32_t field, const std::string& value) {
    constexpr size_t kLongestPrefix = 16;
    if (bytes_.size() + value.size() + kLongestPrefix > kMaxFileBytes)
      throw LimitError("the model is larger than the {} bytes that ONNX's format allows",
                       kMaxFileBytes);
    protozero::pbf_writer(bytes_).add_bytes(field, value);
    return *this;
  }

  Encoder& unless_empty(uint32_t field, const std::string& value) {
    return value.empty() ? *this : bytes(field, value);
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

std::string encode_tensor_type(const Fact& fact) {
  Encoder type;
  type.integer(TypeField::kElement, static_cast<int64_t>(fact.type));
  if (!fact.shape.has_rank()) return type.take();
  Encoder shape;
  for (const Dim& dim : fact.shape.dims()) {
    Encoder size;
    if (dim.is_constant()) size.integer(ShapeField::kSize, dim.constant());
    if (const auto name = dim.symbol_name()) size.bytes(ShapeField::kSymbol, *name);
    shape.bytes(ShapeField::kDim, size.take());
  }
  return type.bytes(TypeField::kShape, shape.take()).take();
}

// Empty for what ONNX has no type for.
std::string encode_type(const Fact& fact) {
  if (!fact.is_tensor() && !fact.is_sequence()) return "";
  std::string type = Encoder().bytes(TypeField::kTensor, encode_tensor_type(fact)).take();
  const auto wrap = [&](uint32_t field) {
    type = Encoder().bytes(field, Encoder().bytes(TypeField::kElement, type).take()).take();
  };
  if (fact.is_sequence()) wrap(TypeField::kSequence);
  if (fact.may_be_none) wrap(TypeField::kOptional);
  return type;
}

std::string encode_graph(const Graph& graph);

// Writes an attribute's value, and gives its type.
struct AttributeEncoder {
  Encoder& out;

  AttributeType operator()(const Attribute& plain) const { return std::visit(*this, plain); }
  AttributeType operator()(int64_t integer) const {
    out.integer(AttributeField::kInt, integer);
    return AttributeType::kInt;
  }
  AttributeType operator()(float real) const {
    out.real(AttributeField::kFloat, real);
    return AttributeType::kFloat;
  }
  AttributeType operator()(const std::string& text) const {
    out.bytes(AttributeField::kText, text);
    return AttributeType::kText;
  }
  AttributeType operator()(const Tensor& tensor) const {
    out.bytes(AttributeField::kTensor, encode_tensor(tensor, ""));
    return AttributeType::kTensor;
  }
  AttributeType operator()(const std::vector<int64_t>& integers) const {
    for (int64_t integer : integers) out.integer(AttributeField::kInts, integer);
    return AttributeType::kInts;
  }
  AttributeType operator()(const std::vector<float>& reals) const {
    for (float real : reals) out.real(AttributeField::kFloats, real);
    return AttributeType::kFloats;
  }
  AttributeType operator()(const std::vector<std::string>& texts) const {
    for (const std::string& text : texts) out.bytes(AttributeField::kTexts, text);
    return AttributeType::kTexts;
  }
  AttributeType operator()(const Subgraph& graph) const {
    out.bytes(AttributeField::kGraph, encode_graph(*graph));
    return AttributeType::kGraph;
  }
  AttributeType operator()(const Reference& reference) const {
    out.bytes(AttributeField::kReference, reference.name);
    return reference.type;
  }
  AttributeType operator()(const Fact& type) const {
    out.bytes(AttributeField::kTypeValue, encode_type(type));
    return AttributeType::kType;
  }
};

void write_attributes(Encoder& out, uint32_t field, const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    Encoder attribute;
    attribute.bytes(AttributeField::kName, name);
    const AttributeType type = std::visit(AttributeEncoder{attribute}, value);
    out.bytes(field, attribute.integer(AttributeField::kType, static_cast<int64_t>(type)).take());
  }
}

void write_nodes(Encoder& out, uint32_t field, const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    Encoder proto;
    for (const std::string& input : node.inputs) proto.bytes(NodeField::kInput, input);
    for (const std::string& output : node.outputs) proto.bytes(NodeField::kOutput, output);
    proto.unless_empty(NodeField::kName, node.name).bytes(NodeField::kType, node.type);
    write_attributes(proto, NodeField::kAttribute, node.attributes);
    proto.unless_empty(NodeField::kDomain, node.domain);
    proto.unless_empty(NodeField::kOverload, node.overload);
    out.bytes(field, proto.take());
  }
}

void write_infos(Encoder& out, uint32_t field, const std::vector<ValueInfo>& infos) {
  for (const auto& [name, type] : infos) {
    Encoder info;
    info.bytes(ValueInfoField::kName, name).unless_empty(ValueInfoField::kType, encode_type(type));
    out.bytes(field, info.take());
  }
}

void write_opsets(Encoder& out, uint32_t field, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets)
    out.bytes(
        field,
        Encoder().bytes(OpsetField::kDomain, domain).integer(OpsetField::kVersion, version).take());
}

std::string encode_graph(const Graph& graph) {
  Encoder out;
  write_nodes(out, GraphField::kNode, graph.nodes);
  out.bytes(GraphField::kName, graph.name.empty() ? "graph" : graph.name);
  for (const auto& [name, value] : graph.initializers)
    out.bytes(GraphField::kInitializer, encode_tensor(value, name));
  out.unless_empty(GraphField::kDoc, graph.doc);
  write_infos(out, GraphField::kInput, graph.inputs);
  write_infos(out, GraphField::kOutput, graph.outputs);
  return out.take();
}

std::string encode_function(const Function& function, Opsets opsets) {
  Encoder out;
  out.bytes(FunctionField::kName, function.name);
  for (const ValueInfo& input : function.body.inputs) out.bytes(FunctionField::kInput, input.name);
  for (const ValueInfo& output : function.body.outputs)
    out.bytes(FunctionField::kOutput, output.name);
  for (const std::string& name : function.attribute_names)
    out.bytes(FunctionField::kAttributeName, name);

  // A FunctionProto has no initializers.
  std::vector<Node> constants;
  constants.reserve(function.body.initializers.size());
  for (const auto& [name, value] : function.body.initializers)
    constants.push_back({"Constant", {}, {name}, {{"value", Attribute(value)}}});
  write_nodes(out, FunctionField::kNode, constants);
  write_nodes(out, FunctionField::kNode, function.body.nodes);

  for (const auto& [domain, version] : function.opsets) opsets[domain] = version;
  write_opsets(out, FunctionField::kOpset, opsets);
  out.bytes(FunctionField::kDomain, function.domain);
  write_attributes(out, FunctionField::kDefault, function.defaults);
  return out.unless_empty(FunctionField::kOverload, function.overload).take();
}

}  // namespace

std::string encode_model(const Model& model) {
  Encoder out;
  out.integer(ModelField::kIrVersion, model.ir_version);
  out.unless_empty(ModelField::kProducerName, model.producer_name);
  out.unless_empty(ModelField::kProducerVersion, model.producer_version);
  out.unless_empty(ModelField::kDomain, model.domain);
  if (model.version != 0) out.integer(ModelField::kVersion, model.version);
  out.unless_empty(ModelField::kDoc, model.doc);
  out.bytes(ModelField::kGraph, encode_graph(model.graph));
  write_opsets(out, ModelField::kOpset, model.opsets);
  for (const auto& [key, value] : model.metadata)
    out.bytes(ModelField::kMetadata,
              Encoder().bytes(EntryField::kKey, key).bytes(EntryField::kValue, value).take());
  for (const Function& function : model.functions)
    out.bytes(ModelField::kFunction, encode_function(function, model.opsets));
  return out.take();
}

}  // namespace troupe::core::onnx
