#include "formats/onnx/scope.hpp"

#include <algorithm>

#include "formats/onnx/parts.hpp"

namespace troupe::core::onnx {

Scope Scope::inner() const {
  Scope scope(model_, instance_);
  scope.outer_ = this;
  return scope;
}

void Scope::define(std::string_view name, Operand operand) {
  if (!name.empty() && !values_.insert(name, std::move(operand)))
    throw ModelError("\"{}\" is defined twice", name);
}

Operand Scope::find(std::string_view name) const {
  if (name.empty()) return nullptr;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_)
    if (const Operand* found = scope->values_.find(name)) return *found;
  throw ModelError("\"{}\" is undefined: no input, initializer or node has that name", name);
}

const AttributeValue* Scope::follow(const AttributeValue& value) const {
  const auto* reference = std::get_if<Reference>(&value);
  if (reference == nullptr) return &value;
  if (instance_ == nullptr)
    throw ModelError("it refers to the attribute @{} outside a function", reference->name);
  if (const auto given = instance_->attributes.find(reference->name);
      given != instance_->attributes.end())
    return given->second;
  const Attributes& defaults = instance_->definition->defaults;
  const auto fallback = defaults.find(reference->name);
  if (fallback == defaults.end()) return nullptr;
  if (std::holds_alternative<Reference>(fallback->second))
    throw ModelError("the default of attribute @{} is itself a reference", reference->name);
  return &fallback->second;
}

Bindings Scope::attributes_of(const Node& node) const {
  Bindings bindings;
  for (const auto& [name, written] : node.attributes)
    if (const AttributeValue* value = follow(written)) bindings.emplace(name, value);
  return bindings;
}

int Scope::version_of(const std::string& domain) const {
  const bool is_own = instance_ != nullptr && instance_->definition->opsets.contains(domain);
  const Opsets& opsets = is_own ? instance_->definition->opsets : model_.opsets;
  const auto found = opsets.find(domain);
  if (!domain.empty())
    return found == opsets.end() ? 1 : std::clamp<int64_t>(found->second, 0, INT32_MAX);
  if (found == opsets.end() || found->second < 1)
    throw ModelError(
        "the model imports no version of the standard operators, as "
        "opset_import: [\"\" : {}] would",
        kNewestOpset);
  if (found->second > kNewestOpset)
    throw ModelError("opset {} of ai.onnx is not supported; the newest is {}", found->second,
                     kNewestOpset);
  return found->second;
}

Operation Scope::operation_of(const Node& node, Allowance& copied) const {
  Operation operation{.type = node.type, .domain = node.domain, .version = version_of(node.domain)};
  for (const auto& [name, written] : node.attributes) {
    const AttributeValue* value = follow(written);
    if (value == nullptr) continue;
    if (value != &written) copied.spend(parts_of(*value) - 1);
    if (const auto* plain = std::get_if<Attribute>(value)) operation.attributes[name] = *plain;
    if (const auto* type = std::get_if<Fact>(value))
      operation.attributes[name] = static_cast<int64_t>(type->type);
    if (std::holds_alternative<Subgraph>(*value)) operation.attributes[name] = std::string();
  }
  operation.output_count = std::ssize(node.outputs);
  return operation;
}

}  // namespace troupe::core::onnx
