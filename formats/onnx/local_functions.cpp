#include "formats/onnx/local_functions.hpp"

#include "base/error.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace troupe::core::onnx {
namespace {

// Graphs, types and weights are told apart by address, so that no weight is read.
std::string content_key(const AttributeValue& value) {
  const auto* plain = std::get_if<Attribute>(&value);
  const Tensor* tensor = plain == nullptr ? nullptr : std::get_if<Tensor>(plain);
  if (plain == nullptr || (tensor != nullptr && tensor->byte_size() > kLargestCopiedTensor))
    return fmt::format("@{}", static_cast<const void*>(&value));
  std::string key;
  append_key(key, Operation{.attributes = {{"", *plain}}});
  return key;
}

}  // namespace

LocalFunctions::LocalFunctions(const Model& model) {
  for (const Function& function : model.functions) {
    const std::string name = qualified_name(function.domain, function.name, function.overload);
    if (!definitions_.emplace(name, &function).second)
      throw ModelError("function \"{}\" is defined twice", name);
  }
}

const Function* LocalFunctions::find(const std::string& name) const {
  const auto found = definitions_.find(name);
  return found == definitions_.end() ? nullptr : found->second;
}

FunctionId LocalFunctions::instantiate(Instance instance, Program& program) {
  const Attributes& defaults = instance.definition->defaults;
  std::string key = fmt::format("{} ", static_cast<const void*>(instance.definition));
  for (const bool is_omitted : instance.omitted) key += is_omitted ? '-' : '+';
  for (const auto& [name, value] : instance.attributes) {
    const auto fallback = defaults.find(name);
    if (fallback == defaults.end() || number_of(fallback->second) != number_of(*value))
      key += fmt::format(" {}:{}={}", name.size(), name, number_of(*value));
  }
  const auto [entry, is_new] = instances_.try_emplace(std::move(key));
  if (is_new) {
    entry->second = instance.id = FunctionBuilder::reserve(program);
    pending_.push_back(std::move(instance));
  }
  return entry->second;
}

std::optional<Instance> LocalFunctions::take_pending() {
  if (pending_.empty()) return std::nullopt;
  Instance instance = std::move(pending_.front());
  pending_.pop_front();
  return instance;
}

size_t LocalFunctions::number_of(const AttributeValue& value) {
  const auto [entry, is_new] = numbers_.try_emplace(&value);
  if (is_new)
    entry->second = numbers_by_content_.emplace(content_key(value), numbers_.size()).first->second;
  return entry->second;
}

std::string qualified_name(std::string_view domain, std::string_view name,
                           std::string_view overload) {
  return fmt::format("{}{}{}{}{}", domain, domain.empty() ? "" : ".", name,
                     overload.empty() ? "" : ":", overload);
}

}  // namespace troupe::core::onnx
