#include <nlohmann/json.hpp>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/shape.hpp"
#include "cli/commands.hpp"

namespace troupe::cli {
namespace {

using Json = nlohmann::json;
using Leaves = std::vector<const Json*>;

Shape shape_of_first(const Json& json) {
  Shape shape;
  for (const Json* level = &json; level->is_array(); level = &level->front()) {
    if (std::ssize(shape) == core::Shape::kMaxRank)
      throw core::InputError("it is nested too deeply");
    shape.push_back(std::ssize(*level));
    if (level->empty()) break;
  }
  return shape;
}

void gather_leaves(const Json& json, std::span<const int64_t> shape, Leaves& leaves) {
  if (json.is_array() != !shape.empty() || (json.is_array() && std::ssize(json) != shape[0]))
    throw core::InputError("its rows differ in length");
  if (json.is_object()) throw core::InputError("it has an object where an element should be");
  if (shape.empty()) return leaves.push_back(&json);
  for (const Json& row : json) gather_leaves(row, shape.subspan(1), leaves);
}

template <class T>
Tensor tensor_of(const Shape& shape, const Leaves& leaves, ElementType type,
                 bool (Json::*fits)() const noexcept) {
  std::vector<T> elements;
  for (const Json* leaf : leaves) {
    if (!(leaf->*fits)())
      throw core::InputError("{} is not of type {}", leaf->dump(), to_string(type));
    elements.push_back(leaf->get<T>());
  }
  return Tensor::of(shape, elements);
}

// Refuses a number that the type would change.
Tensor integers_of(const Shape& shape, const Leaves& leaves, ElementType type) {
  if (type == ElementType::kUint64)
    return tensor_of<uint64_t>(shape, leaves, type, &Json::is_number_unsigned);
  Tensor narrow = tensor_of<int64_t>(shape, leaves, type, &Json::is_number_integer).cast(type);
  const Tensor again = narrow.cast(ElementType::kInt64);
  for (size_t i = 0; i < leaves.size(); ++i)
    if (std::to_string(again.elements<int64_t>()[i]) != leaves[i]->dump())
      throw core::InputError("{} is out of range for {}", leaves[i]->dump(), to_string(type));
  return narrow;
}

Tensor parse_tensor(const Json& json, ElementType type) {
  const Shape shape = shape_of_first(json);
  Leaves leaves;
  gather_leaves(json, shape, leaves);
  if (type == ElementType::kString)
    return tensor_of<std::string>(shape, leaves, type, &Json::is_string);
  if (type == ElementType::kBool && !leaves.empty() && leaves[0]->is_boolean())
    return tensor_of<bool>(shape, leaves, type, &Json::is_boolean);
  if (!core::is_float(static_cast<core::ElementType>(type)))
    return integers_of(shape, leaves, type);
  return tensor_of<double>(shape, leaves, type, &Json::is_number).cast(type);
}

Value parse_json(const std::string& text, const ValueType& type) {
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded())
    throw core::InputError("{} is neither JSON nor the name of a .npy or .pb file", text);
  if (json.is_null()) return None();
  if (!type.element) throw core::InputError("the model declares no type for it, so give a file");
  if (!type.is_sequence) return parse_tensor(json, *type.element);
  if (!json.is_array()) throw core::InputError("a sequence is a list of tensors");
  Sequence items;
  for (const Json& item : json) items.push_back(parse_tensor(item, *type.element));
  return items;
}

}  // namespace

Value parse_literal(const std::string& text, const Port& port) {
  try {
    return parse_json(text, port.type);
  } catch (const std::runtime_error& error) {
    throw core::InputError("input \"{}\" ({}): {}", port.name, to_string(port.type), error.what());
  }
}

}  // namespace troupe::cli
