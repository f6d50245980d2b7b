#pragma once

#include <map>
#include <set>
#include <vector>

#include "text/grammar/schema_reader.hpp"

namespace troupe::core::masking {

// Multiplies out $ref, allOf, anyOf and oneOf: a value fits the schemas if it fits one alternative.
class Alternatives {
 public:
  using List = std::vector<Constraints>;

  // Refuses a oneOf whose branches may overlap, and a schema that is defined by itself.
  Alternatives(const SchemaDocument& document, Budget& budget);

  const List& of(const AllOf& schemas);

 private:
  List expand(int32_t number);
  List of_any(const std::vector<int32_t>& numbers);
  List product(const List& left, const List& right);

  void expect_exclusive_branches(const Schema& schema);
  // These may miss that no value fits both. They look `depth` properties deep.
  bool are_disjoint(const List& left, const List& right, int depth);
  bool are_disjoint(const Constraints& left, const Constraints& right, int depth);

  const SchemaDocument& document_;
  Budget& budget_;
  std::map<AllOf, List> known_;
  std::set<int32_t> being_expanded_;
};

}  // namespace troupe::core::masking
