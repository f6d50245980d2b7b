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

}  // namespace troupe::core
