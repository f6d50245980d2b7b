#include "text/grammar/alternatives.hpp"

#include <algorithm>

namespace troupe::core::masking {
namespace {

constexpr size_t kLongestChain = 128;
constexpr int kDeepestProof = 3;

}  // namespace

Alternatives::Alternatives(const SchemaDocument& document, Budget& budget)
    : document_(document), budget_(budget) {
  for (const Schema& schema : document.schemas) expect_exclusive_branches(schema);
}

const Alternatives::List& Alternatives::of(const AllOf& schemas) {
  if (const auto known = known_.find(schemas); known != known_.end()) return known->second;
  if (schemas.size() == 1) return known_.emplace(schemas, expand(*schemas.begin())).first->second;
  List list(1);
  for (const int32_t number : schemas) list = product(list, of({number}));
  return known_.emplace(schemas, std::move(list)).first->second;
}

Alternatives::List Alternatives::expand(int32_t number) {
  const Schema& schema = document_.schemas[number];
  if (!being_expanded_.insert(number).second)
    throw schema_error("$ref", schema.place, "it leads back here through no object or array");
  if (being_expanded_.size() > kLongestChain)
    throw schema_error("$ref", schema.place,
                       fmt::format("it ends a chain of over {} schemas", kLongestChain));

  List list = product(List(1), {schema.own});
  for (const int32_t part : schema.all_of) list = product(list, of({part}));
  if (!schema.any_of.empty()) list = product(list, of_any(schema.any_of));
  if (!schema.one_of.empty()) list = product(list, of_any(schema.one_of));
  if (schema.is_nullable) list.push_back({.types = kNull});
  being_expanded_.erase(number);
  return list;
}

Alternatives::List Alternatives::of_any(const std::vector<int32_t>& numbers) {
  List list;
  for (const int32_t number : numbers) {
    for (const Constraints& alternative : of({number})) {
      budget_.spend(size_of(alternative) * Budget::kAllocation);
      list.push_back(alternative);
    }
  }
  return list;
}

Alternatives::List Alternatives::product(const List& left, const List& right) {
  List list;
  for (const Constraints& first : left) {
    for (const Constraints& second : right) {
      Constraints both = intersection(first, second);
      budget_.spend((size_of(first) + size_of(second) + size_of(both)) * Budget::kAllocation / 2);
      if (both.types != 0) list.push_back(std::move(both));
    }
  }
  return list;
}

void Alternatives::expect_exclusive_branches(const Schema& schema) {
  std::vector<List> branches;
  for (const int32_t number : schema.one_of) {
    List branch = product({schema.own}, of({number}));
    for (size_t earlier = 0; earlier < branches.size(); ++earlier) {
      budget_.spend(1);
      // A tag is nearly always at the top, and looking deeper for it first would be slow.
      if (are_disjoint(branches[earlier], branch, 1) ||
          are_disjoint(branches[earlier], branch, kDeepestProof))
        continue;
      throw schema_error("oneOf", schema.place,
                         fmt::format("a value may fit both branch {} and branch {}; use anyOf",
                                     earlier, branches.size()));
    }
    branches.push_back(std::move(branch));
  }
}

bool Alternatives::are_disjoint(const List& left, const List& right, int depth) {
  for (const Constraints& first : left)
    for (const Constraints& second : right)
      if (!are_disjoint(first, second, depth)) return false;
  return true;
}

bool Alternatives::are_disjoint(const Constraints& left, const Constraints& right, int depth) {
  budget_.spend(4);
  if (left.values && right.values) {
    budget_.spend(std::ssize(*left.values));
    return std::ranges::none_of(
        *left.values, [&](const auto& entry) { return right.values->contains(entry.first); });
  }

  unsigned shared = left.types & right.types;
  const auto is_empty = [](Counts counts) { return counts.least > counts.most; };
  if (const Interval both = left.number & right.number; both.low > both.high)
    shared &= ~(kInteger | kFraction);
  if (is_empty(left.string.length & right.string.length)) shared &= ~kString;
  if (is_empty(left.array.length & right.array.length)) shared &= ~kArray;
  if (shared != kObject || depth == 0) return shared == 0;

  const auto tells_apart = [&](const std::string& name) {
    budget_.spend(4);
    return are_disjoint(of(left.object.property(name)), of(right.object.property(name)), depth - 1);
  };
  return std::ranges::any_of(left.object.required, tells_apart) ||
         std::ranges::any_of(right.object.required, tells_apart);
}

}  // namespace troupe::core::masking
