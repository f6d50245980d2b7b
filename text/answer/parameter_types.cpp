#include "text/answer/parameter_types.hpp"

#include <vector>

namespace troupe::core::answer {
namespace {

// Null if it leads nowhere.
const Json* target_of(const Json& reference, const Json& root) {
  try {
    return &root.at(Json::json_pointer(reference.get<std::string>().erase(0, 1)));
  } catch (const Json::exception&) {
    return nullptr;
  }
}

// A schema, and all that it refers to or is combined of.
std::vector<const Json*> branches_of(const Json& schema, const Json& root) {
  std::vector<const Json*> branches = {&schema};
  std::set<const Json*> targets = {nullptr};
  for (size_t index = 0; index < branches.size(); ++index) {
    const Json& branch = *branches[index];
    for (const char* keyword : {"anyOf", "oneOf", "allOf"})
      for (const Json& part : member_of(branch, keyword)) branches.push_back(&part);
    if (!branch.contains("$ref")) continue;
    const Json* target = target_of(branch["$ref"], root);
    if (targets.insert(target).second) branches.push_back(target);
  }
  return branches;
}

void add_types(const Json& schema, TypeNames& types) {
  // A single name is iterated as a list of one.
  for (const Json& type : member_of(schema, "type"))
    if (type.is_string()) types.insert(type == "integer" ? "number" : type.get<std::string>());
  for (const Json& value : member_of(schema, "enum")) types.insert(value.type_name());
  if (schema.contains("const")) types.insert(schema["const"].type_name());
}

}  // namespace

TypeNames types_of_parameter(const Json& schema, const std::string& name) {
  TypeNames types;
  for (const Json* object : branches_of(schema, schema))
    for (const Json* branch :
         branches_of(member_of(member_of(*object, "properties"), name), schema))
      add_types(*branch, types);
  return types;
}

const Json& member_of(const Json& object, const std::string& name) {
  static const Json kNull;
  return object.contains(name) ? object[name] : kNull;
}

}  // namespace troupe::core::answer
