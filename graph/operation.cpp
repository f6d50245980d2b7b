#include "graph/operation.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

template <class T>
T attribute_as(const Operation& operation, std::string_view name, std::string_view expected) {
  const auto found = operation.attributes.find(name);
  if (found == operation.attributes.end()) throw ModelError("attribute \"{}\" is missing", name);
  const Attribute& attribute = found->second;
  if (const T* value = std::get_if<T>(&attribute)) return *value;

  // People type 1 for 1.0, and an empty list has no type.
  const auto* integer = std::get_if<int64_t>(&attribute);
  const auto* integers = std::get_if<std::vector<int64_t>>(&attribute);
  if constexpr (std::is_same_v<T, float>) {
    if (integer != nullptr) return *integer;
  } else if constexpr (std::is_same_v<T, std::vector<float>>) {
    if (integers != nullptr) return T(integers->begin(), integers->end());
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (integers != nullptr && integers->empty()) return {};
  }
  throw ModelError("attribute \"{}\" must be {}", name, expected);
}

template <class T>
  requires std::is_arithmetic_v<T>
void append_key(std::string& key, T number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_key(std::string& key, const std::string& text) {
  append_key(key, text.size());
  key += text;
}

template <class T>
void append_key(std::string& key, const std::vector<T>& list) {
  append_key(key, list.size());
  for (const T& item : list) append_key(key, item);
}

}  // namespace

int64_t Operation::integer(std::string_view name) const {
  return attribute_as<int64_t>(*this, name, "an integer");
}

int64_t Operation::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

bool Operation::flag(std::string_view name, bool fallback) const {
  return has(name) ? integer(name) != 0 : fallback;
}

float Operation::real(std::string_view name) const {
  return attribute_as<float>(*this, name, "a number");
}

float Operation::real(std::string_view name, float fallback) const {
  return has(name) ? real(name) : fallback;
}

std::string Operation::text(std::string_view name) const {
  return attribute_as<std::string>(*this, name, "a string");
}

std::string Operation::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? text(name) : std::string(fallback);
}

Tensor Operation::tensor(std::string_view name) const {
  return attribute_as<Tensor>(*this, name, "a tensor");
}

std::vector<int64_t> Operation::integers(std::string_view name) const {
  if (!has(name)) return {};
  return attribute_as<std::vector<int64_t>>(*this, name, "a list of integers");
}

std::vector<float> Operation::reals(std::string_view name) const {
  if (!has(name)) return {};
  return attribute_as<std::vector<float>>(*this, name, "a list of numbers");
}

std::vector<std::string> Operation::texts(std::string_view name) const {
  if (!has(name)) return {};
  return attribute_as<std::vector<std::string>>(*this, name, "a list of strings");
}

size_t Operation::choice(std::string_view name,
                         std::initializer_list<std::string_view> options) const {
  const std::string chosen = text(name, *options.begin());
  const auto* found = std::ranges::find(options, chosen);
  if (found == options.end())
    throw ModelError("attribute \"{}\" is \"{}\", not one of {}", name, chosen,
                     fmt::join(options, ", "));
  return found - options.begin();
}

std::string to_string(const Operation& operation) {
  return operation.domain.empty() ? operation.type : operation.domain + "." + operation.type;
}

void append_key(std::string& key, const Tensor& tensor) {
  key += static_cast<char>(tensor.type());
  key += static_cast<char>(tensor.rank());
  for (int64_t dim : tensor.shape()) append_key(key, dim);
  if (tensor.type() != kString)
    key.append(tensor.data<char>(), tensor.byte_size());
  else
    for (const std::string& text : tensor.elements<std::string>()) append_key(key, text);
}

void append_key(std::string& key, const Operation& operation) {
  append_key(key, operation.domain);
  append_key(key, operation.type);
  append_key(key, operation.version);
  append_key(key, operation.output_count);
  append_key(key, operation.attributes.size());
  for (const auto& [name, attribute] : operation.attributes) {
    append_key(key, name);
    key += static_cast<char>(attribute.index());
    std::visit([&](const auto& value) { append_key(key, value); }, attribute);
  }
}

Tensor constant_value(const Operation& operation) {
  if (operation.attributes.size() != 1)
    throw ModelError("it needs exactly one attribute, its value, and has {}",
                     operation.attributes.size());
  const std::string& name = operation.attributes.begin()->first;
  if (name == "value" || name == "sparse_value") return operation.tensor(name);
  if (name == "value_int") return Tensor::scalar(operation.integer(name));
  if (name == "value_ints") return Tensor::list(operation.integers(name));
  if (name == "value_float") return Tensor::scalar(operation.real(name));
  if (name == "value_floats") return Tensor::list(operation.reals(name));
  if (name == "value_string") return Tensor::scalar(operation.text(name));
  if (name == "value_strings") return Tensor::list(operation.texts(name));
  throw ModelError("attribute \"{}\" is not a form of value", name);
}

}  // namespace troupe::core
