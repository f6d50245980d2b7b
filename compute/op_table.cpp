#include "compute/op_table.hpp"

#include <stdexcept>

namespace troupe::core {

#define TROUPE_OPS(family) void add_##family##_ops(OpTable& table);
#include "compute/ops/families.inc"
#undef TROUPE_OPS

const OpTable& OpTable::all() {
  static const OpTable all = [] {
    OpTable table;
#define TROUPE_OPS(family) add_##family##_ops(table);
#include "compute/ops/families.inc"
#undef TROUPE_OPS
    return table;
  }();
  return all;
}

const OpEntry* OpTable::find(const Operation& operation) const {
  const auto found = entries_.find(to_string(operation));
  if (found == entries_.end() || operation.version < found->second.spec.since) return nullptr;
  return &found->second;
}

void OpTable::insert(const std::string& name, OpEntry entry) {
  if (!entries_.emplace(name, std::move(entry)).second)
    throw std::logic_error("operator " + name + " is listed twice");
}

bool has_trait(const Operation& operation, Trait trait) {
  const OpEntry* entry = OpTable::all().find(operation);
  return entry != nullptr && (entry->spec.traits & trait) != 0;
}

bool is_pure(const Operation& operation) {
  return OpTable::all().find(operation) != nullptr && !has_trait(operation, kNeverFolded);
}

bool is_elementwise(const Operation& operation) {
  constexpr int kSlopeBroadcastsSince = 7;
  const bool aligns_by_axis = operation.has("axis") || (operation.type == "PRelu" &&
                                                        operation.version < kSlopeBroadcastsSince);
  return has_trait(operation, kElementwise) && !aligns_by_axis;
}

}  // namespace troupe::core
