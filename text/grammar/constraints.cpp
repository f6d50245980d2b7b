#include "text/grammar/constraints.hpp"

#include <cmath>

namespace troupe::core::masking {
namespace {

template <class T>
std::set<T> united(std::set<T> left, const std::set<T>& right) {
  left.insert(right.begin(), right.end());
  return left;
}

ArrayConstraints array_of_both(const ArrayConstraints& left, const ArrayConstraints& right) {
  ArrayConstraints both{.length = left.length & right.length,
                        .other_items = united(left.other_items, right.other_items)};
  const size_t count = std::max(left.first_items.size(), right.first_items.size());
  for (size_t index = 0; index < count; ++index)
    both.first_items.push_back(united(left.item(index), right.item(index)));
  return both;
}

ObjectConstraints object_of_both(const ObjectConstraints& left, const ObjectConstraints& right) {
  ObjectConstraints both{.names = left.names,
                         .required = united(left.required, right.required),
                         .other_properties = united(left.other_properties, right.other_properties),
                         .property_names = united(left.property_names, right.property_names),
                         .lists_properties = left.lists_properties || right.lists_properties};
  for (const std::string& name : right.names)
    if (!left.properties.contains(name)) both.names.push_back(name);
  for (const std::string& name : both.names)
    both.properties[name] = united(left.property(name), right.property(name));
  return both;
}

}  // namespace

JsonType type_of(const Json& value) {
  if (value.is_number())
    return std::trunc(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
  if (value.is_boolean()) return kBoolean;
  if (value.is_string()) return kString;
  if (value.is_array()) return kArray;
  return value.is_object() ? kObject : kNull;
}

const AllOf& ArrayConstraints::item(size_t index) const {
  return index < first_items.size() ? first_items[index] : other_items;
}

const AllOf& ObjectConstraints::property(const std::string& name) const {
  const auto found = properties.find(name);
  return found == properties.end() ? other_properties : found->second;
}

Constraints intersection(const Constraints& left, const Constraints& right) {
  Constraints both{.types = left.types & right.types,
                   .values = left.values ? left.values : right.values,
                   .number = left.number & right.number,
                   .string = {left.string.length & right.string.length,
                              united(left.string.patterns, right.string.patterns)},
                   .array = array_of_both(left.array, right.array),
                   .object = object_of_both(left.object, right.object)};
  if (!both.values) return both;

  std::erase_if(*both.values, [&](const auto& entry) {
    return !(both.types & type_of(*entry.second)) ||
           (right.values && !right.values->contains(entry.first));
  });
  both.types = 0;
  for (const auto& [key, value] : *both.values) both.types |= type_of(*value);
  return both;
}

int64_t size_of(const Constraints& constraints) {
  const auto& [types, values, number, string, array, object] = constraints;
  size_t size = 4 + string.patterns.size() + array.other_items.size() +
                object.other_properties.size() + object.property_names.size();
  for (const AllOf& item : array.first_items) size += 1 + item.size();
  for (const auto& [name, schemas] : object.properties)
    size += 1 + name.size() / 32 + schemas.size();
  for (const std::string& name : object.required) size += 1 + name.size() / 32;
  if (values)
    for (const auto& [key, value] : *values) size += 1 + key.size() / 32;
  return static_cast<int64_t>(size);
}

}  // namespace troupe::core::masking
