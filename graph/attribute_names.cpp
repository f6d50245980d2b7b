#include "graph/attribute_names.hpp"

#include <algorithm>
#include <climits>
#include <sstream>
#include <unordered_map>

#include <fmt/format.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

struct SchemaRow {
  const char* name;
  const char* attributes = "";
  const char* later_inputs = "";
};

constexpr SchemaRow kSchemaRows[] = {
#include "graph/attribute_names.inc"
};

struct AttributeName {
  std::string name;
  int first_opset = 0;
  int last_opset = INT_MAX;

  bool counts_in(int opset) const { return first_opset <= opset && opset <= last_opset; }
};

struct Schema {
  std::vector<AttributeName> attributes;
  std::vector<std::string> later_inputs;
};

Schema parse_schema(const SchemaRow& row) {
  Schema schema;
  std::istringstream attributes(row.attributes);
  for (std::string word; attributes >> word;) {
    const size_t sign = word.find_first_of("<>");
    AttributeName& attribute = schema.attributes.emplace_back(AttributeName{word.substr(0, sign)});
    if (sign == std::string::npos) continue;
    const int opset = std::stoi(word.substr(sign + 1));
    if (word[sign] == '<')
      attribute.last_opset = opset - 1;
    else
      attribute.first_opset = opset + 1;
  }
  std::istringstream inputs(row.later_inputs);
  for (std::string word; inputs >> word;) schema.later_inputs.push_back(word);
  return schema;
}

const Schema* schema_of(const Operation& operation) {
  static const auto* schemas = [] {  // Never destroyed: a daemon thread may be using it.
    auto* all = new std::unordered_map<std::string, Schema>;
    for (const SchemaRow& row : kSchemaRows) all->emplace(row.name, parse_schema(row));
    return all;
  }();
  const auto found = schemas->find(to_string(operation));
  return found == schemas->end() ? nullptr : &found->second;
}

std::string hint_for(const std::string& name, const Schema& schema, int opset) {
  const auto input = std::ranges::find_if(schema.later_inputs, [&](const std::string& other) {
    return strcasecmp(other.c_str(), name.c_str()) == 0;
  });
  if (input != schema.later_inputs.end())
    return fmt::format("{} is input {}, counting from 0, and goes by position", name,
                       1 + (input - schema.later_inputs.begin()));
  std::vector<std::string_view> names;
  for (const AttributeName& attribute : schema.attributes) {
    if (attribute.counts_in(opset))
      names.push_back(attribute.name);
    else if (attribute.name == name)
      return opset < attribute.first_opset
                 ? fmt::format("it has that from opset {} on", attribute.first_opset)
                 : fmt::format("it had that up to opset {}", attribute.last_opset);
  }
  if (names.empty()) return "it has no attributes";
  return fmt::format("it has {}", fmt::join(names, ", "));
}

}  // namespace

void expect_known_attributes(const Operation& operation) {
  const Schema* schema = operation.attributes.empty() ? nullptr : schema_of(operation);
  if (schema == nullptr) return;
  for (const auto& [name, value] : operation.attributes) {
    // ONNX leaves such names to tools, for their own notes.
    if (name.starts_with("__")) continue;
    const auto known = std::ranges::find(schema->attributes, name, &AttributeName::name);
    if (known == schema->attributes.end() || !known->counts_in(operation.version))
      throw ModelError("{} (opset {}) has no attribute \"{}\"\n  hint: {}", operation,
                       operation.version, name, hint_for(name, *schema, operation.version));
  }
}

}  // namespace troupe::core
