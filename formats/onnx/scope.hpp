#pragma once

#include <string_view>

#include "formats/onnx/limits.hpp"
#include "formats/onnx/local_functions.hpp"
#include "formats/onnx/name_table.hpp"
#include "graph/function_builder.hpp"

namespace troupe::core::onnx {

// What the names in one graph mean: those of values, of attributes and of domains.
class Scope {
 public:
  // For the main graph, and for a graph that is passed to a function, `instance` is null.
  Scope(const Model& model, const Instance* instance) : model_(model), instance_(instance) {}
  // For a subgraph, whose names hide those outside it.
  Scope inner() const;

  // The empty name is never defined, and stands for an omitted value.
  void define(std::string_view name, Operand operand);
  Operand find(std::string_view name) const;

  // One that refers to an attribute which the call left out, and which has no default, is absent.
  Bindings attributes_of(const Node& node) const;
  // A graph leaves only an empty string, so that a kernel can refuse it. What references copy into
  // the operation is counted in `copied`.
  Operation operation_of(const Node& node, Allowance& copied) const;

 private:
  const AttributeValue* follow(const AttributeValue& value) const;
  int version_of(const std::string& domain) const;

  const Model& model_;
  const Instance* instance_;
  const Scope* outer_ = nullptr;
  NameTable<Operand> values_;
};

}  // namespace troupe::core::onnx
