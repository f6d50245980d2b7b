// Parses a model in ONNX's text syntax.

#include <array>

#include "formats/companion_file.hpp"
#include "formats/onnx/limits.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/tensor_text.hpp"

namespace troupe::core::onnx {
namespace {

AttributeType attribute_type_named(std::string_view word) {
  // In the order of their numbers, from 1.
  constexpr auto kNames = std::to_array<std::string_view>(
      {"float", "int", "string", "tensor", "graph", "floats", "ints", "strings", "tensors",
       "graphs", "sparse_tensor", "sparse_tensors", "type_proto", "type_protos"});
  const auto* found = std::ranges::find(kNames, word);
  if (found == kNames.end()) throw ModelError("\"{}\" is not a type of attribute", word);
  return static_cast<AttributeType>(found - kNames.begin() + 1);
}

// Splits "domain.Type:overload".
void set_operator(Node& node, std::string_view name) {
  if (const size_t colon = name.rfind(':'); colon != name.npos && name[colon - 1] != ':') {
    node.overload = name.substr(colon + 1);
    name = name.substr(0, colon);
  }
  const size_t dot = name.rfind('.');
  if (dot != name.npos) node.domain = canonical_domain(name.substr(0, dot));
  node.type = name.substr(dot + 1);
}

class TextParser {
 public:
  TextParser(Scanner& scanner, std::filesystem::path source)
      : scanner_(scanner), external_(std::move(source)) {}

  Model parse_model() {
    Model model;
    if (scanner_.accept("<")) each_until(">", [&] { parse_property(model); });
    parse_graph(model.graph);
    while (!scanner_.at_end()) parse_function(model.functions.emplace_back());
    model.files = external_.files();
    return model;
  }

 private:
  void each_until(std::string_view close, FunctionRef<void()> parse_item) {
    scanner_.each_until(close, [&] {
      parts_.spend();
      parse_item();
    });
  }

  bool accept_key(std::string_view key) {
    if (scanner_.peek_word() != key) return false;
    scanner_.word();
    scanner_.expect(":");
    return true;
  }

  void parse_property(Model& model) {
    if (accept_key("ir_version"))
      model.ir_version = scanner_.integer();
    else if (accept_key("opset_import"))
      parse_opsets(model.opsets);
    else if (accept_key("producer_name"))
      model.producer_name = scanner_.quoted();
    else if (accept_key("producer_version"))
      model.producer_version = scanner_.quoted();
    else if (accept_key("domain"))
      model.domain = scanner_.quoted();
    else if (accept_key("model_version"))
      model.version = scanner_.integer();
    else if (accept_key("doc_string"))
      model.doc = scanner_.quoted();
    else if (accept_key("metadata_props"))
      model.metadata = parse_entries(scanner_);
    else
      scanner_.refuse("a model's property, such as ir_version or opset_import");
  }

  void parse_property(Function& function) {
    if (accept_key("domain"))
      function.domain = canonical_domain(scanner_.quoted());
    else if (accept_key("opset_import"))
      parse_opsets(function.opsets);
    else if (accept_key("overload"))
      function.overload = scanner_.quoted();
    else if (accept_key("doc_string"))
      scanner_.quoted();
    else
      scanner_.refuse("a function's property, such as domain or opset_import");
  }

  void parse_opsets(Opsets& opsets) {
    scanner_.expect("[");
    each_until("]", [&] {
      int64_t& version = opsets[canonical_domain(scanner_.quoted())];
      scanner_.expect(":");
      version = std::max(version, scanner_.integer());
    });
  }

  void parse_function(Function& function) {
    if (scanner_.accept("<")) each_until(">", [&] { parse_property(function); });
    function.name = scanner_.name();
    if (scanner_.accept("<")) {
      each_until(">", [&] {
        std::string name = scanner_.name();
        if (scanner_.peek() == ':' || scanner_.peek() == '=')
          function.defaults[name] = parse_attribute();
        else
          function.attribute_names.push_back(std::move(name));
      });
    }
    parse_body(function.body);
    for (ValueInfo& input : function.body.inputs) input.type = Fact::any();
    for (ValueInfo& output : function.body.outputs) output.type = Fact::any();
  }

  void parse_graph(Graph& graph) {
    if (!scanner_.at_name()) scanner_.refuse("a graph's name");
    graph.name = scanner_.name();
    parse_body(graph);
  }

  void parse_body(Graph& graph) {
    const NestingLevel level(depth_);
    if (scanner_.accept("("))
      each_until(")", [&] { graph.inputs.push_back(parse_declaration(graph)); });
    scanner_.expect("=>");
    scanner_.expect("(");
    each_until(")", [&] { graph.outputs.push_back(parse_declaration(graph)); });
    if (scanner_.accept("<")) each_until(">", [&] { parse_declaration(graph); });
    scanner_.expect("{");
    while (!scanner_.accept("}")) parse_node(graph.nodes.emplace_back());
  }

  // A name, perhaps with a type before it and an initializer after it.
  ValueInfo parse_declaration(Graph& graph) {
    ValueInfo info;
    Scanner ahead = scanner_;
    const bool has_word = !ahead.peek_word().empty() && !ahead.word().empty();
    if (has_word && (ahead.at_name() || ahead.peek() == '[' || ahead.peek() == '('))
      info.type = parse_type(scanner_);
    info.name = scanner_.name();
    if (scanner_.accept("="))
      graph.initializers.push_back({info.name, parse_tensor(scanner_, info.type, external_)});
    return info;
  }

  void parse_node(Node& node) {
    parts_.spend();
    if (scanner_.accept("[")) {
      if (scanner_.at_name()) node.name = scanner_.name();
      scanner_.expect("]");
    }
    if (!scanner_.at_name() && scanner_.peek() != ',' && scanner_.peek() != '=')
      scanner_.refuse("a node or \"}\"");
    node.outputs = parse_names("=");
    set_operator(node, scanner_.operator_name());
    if (scanner_.accept(":")) node.overload = scanner_.name();
    parse_attributes(node.attributes);
    scanner_.expect("(");
    node.inputs = parse_names(")");
    parse_attributes(node.attributes);
  }

  // Nothing before a comma is an omitted name.
  std::vector<std::string> parse_names(std::string_view close) {
    std::vector<std::string> names;
    each_until(close, [&] { names.push_back(scanner_.peek() == ',' ? "" : scanner_.name()); });
    return names;
  }

  void parse_attributes(Attributes& attributes) {
    if (!scanner_.accept("<")) return;
    each_until(">", [&] {
      const auto [entry, is_new] = attributes.try_emplace(scanner_.name());
      if (!is_new) throw ModelError("attribute \"{}\" is given twice", entry->first);
      entry->second = parse_attribute();
    });
  }

  // What follows an attribute's name.
  AttributeValue parse_attribute() {
    const AttributeType type =
        scanner_.accept(":") ? attribute_type_named(scanner_.word()) : AttributeType::kUntyped;
    scanner_.expect("=");
    if (scanner_.accept("@")) return Reference{scanner_.name(), type};
    if (scanner_.accept("[")) return parse_list(type);
    if (type == AttributeType::kGraph || at_graph()) {
      auto graph = std::make_shared<Graph>();
      parse_graph(*graph);
      return graph;
    }
    if (names_a_type(scanner_.peek_word())) return parse_type_or_tensor(type);
    if (type == AttributeType::kInt) return Attribute(scanner_.integer());
    if (type == AttributeType::kFloat) return Attribute(real(scanner_.number()));
    if (type == AttributeType::kText) return Attribute(scanner_.quoted());
    if (type != AttributeType::kUntyped) scanner_.refuse("a value of the attribute's type");
    if (scanner_.peek() == '"') return Attribute(scanner_.quoted());
    if (!scanner_.at_number()) scanner_.refuse("a number, a string in quotes, a tensor or a graph");
    const std::string_view number = scanner_.number();
    return is_integer_literal(number) ? Attribute(integer_literal(number))
                                      : Attribute(real(number));
  }

  bool at_graph() {
    if (!scanner_.at_name() || names_a_type(scanner_.peek_word())) return false;
    Scanner ahead = scanner_;
    ahead.name();
    return ahead.peek() == '(' || ahead.accept("=>");
  }

  AttributeValue parse_type_or_tensor(AttributeType annotation) {
    Fact type = parse_type(scanner_);
    const bool ends = scanner_.peek() == ',' || scanner_.peek() == '>';
    if (ends && annotation != AttributeType::kTensor) return type;
    if (scanner_.at_name()) scanner_.name();
    scanner_.accept("=");
    return Attribute(parse_tensor(scanner_, type, external_));
  }

  Attribute parse_list(AttributeType type) {
    if (type == AttributeType::kTexts ||
        (type == AttributeType::kUntyped && scanner_.peek() == '"')) {
      std::vector<std::string> texts;
      each_until("]", [&] { texts.push_back(scanner_.quoted()); });
      return texts;
    }
    if (type != AttributeType::kUntyped && type != AttributeType::kInts &&
        type != AttributeType::kFloats)
      throw ModelError("a list must be of ints, floats or strings");
    std::vector<int64_t> integers;
    std::vector<float> reals;
    each_until("]", [&] {
      const std::string_view number = scanner_.number();
      reals.push_back(real(number));
      if (type == AttributeType::kInts ||
          (type == AttributeType::kUntyped && is_integer_literal(number)))
        integers.push_back(integer_literal(number));
    });
    if (type == AttributeType::kFloats || integers.size() < reals.size()) return reals;
    return integers;
  }

  static float real(std::string_view number) { return static_cast<float>(real_literal(number)); }

  Scanner& scanner_;
  ExternalData external_;
  Allowance parts_ = allowance_of_parts();
  int depth_ = 0;
};

}  // namespace

Model parse_model_text(std::string_view text, const std::filesystem::path& source) {
  if (text.empty()) throw ModelError("it is empty");
  if (text.size() > kMaxTextBytes)
    throw LimitError("it has {} bytes, and a text model may have {}", text.size(), kMaxTextBytes);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw ModelError("it is in UTF-16; save it as UTF-8");
  refuse_lfs_pointer(text);
  Scanner scanner(text);
  try {
    return TextParser(scanner, source).parse_model();
  } catch (const Error& error) {
    throw error.within(scanner.place());
  }
}

}  // namespace troupe::core::onnx
