#include "formats/mindir/primitive_table.hpp"

namespace troupe::core::mindir {

const PrimitiveTable& PrimitiveTable::all() {
  static const PrimitiveTable kTable = [] {
    PrimitiveTable table;
#define TROUPE_PRIMITIVES(family) add_##family##_primitives(table);
#include "formats/mindir/primitives/families.inc"
#undef TROUPE_PRIMITIVES
    return table;
  }();
  return kTable;
}

void PrimitiveTable::add(std::initializer_list<std::string_view> names,
                         const PrimitiveLowering& lower, Effect effect) {
  for (const std::string_view name : names)
    if (!rules_.emplace(name, PrimitiveRule{lower, effect}).second)
      throw std::logic_error(fmt::format("the primitive {} is added twice", name));
}

void PrimitiveTable::add_with_view(std::string_view name, const PrimitiveLowering& lower) {
  add({name}, lower, Effect::kSelects);
  add({std::string(name) + "View"}, lower, Effect::kShares);
}

const PrimitiveRule* PrimitiveTable::find(std::string_view name) const {
  const auto found = rules_.find(name);
  return found == rules_.end() ? nullptr : &found->second;
}

const PrimitiveRule* rule_for(const Model& model, const Node& node) {
  const auto found = model.primitives.find(node.callee);
  return found == model.primitives.end() ? nullptr : PrimitiveTable::all().find(found->second.type);
}

PrimitiveLowering same_as(std::string operator_type, size_t input_count, Attributes attributes) {
  return [type = std::move(operator_type), input_count,
          attributes = std::move(attributes)](Site& site) {
    Operands inputs;
    while (inputs.size() < input_count) inputs.push_back(site.promoted(inputs.size()));
    return site.apply(type, std::move(inputs), attributes);
  };
}

}  // namespace troupe::core::mindir
