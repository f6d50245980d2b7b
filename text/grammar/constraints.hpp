#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "text/grammar/number_rules.hpp"

namespace troupe::core::masking {

// The numbers of schemas that one value must all fit. Any value fits an empty set.
using AllOf = std::set<int32_t>;

// Bits of a set of JSON's types. A number is an integer or a fraction.
enum JsonType : unsigned {
  kNull = 1,
  kBoolean = 2,
  kInteger = 4,
  kFraction = 8,
  kString = 16,
  kArray = 32,
  kObject = 64,
  kAnyType = 127,
};

JsonType type_of(const Json& value);

struct Counts {
  int32_t least = 0;
  int32_t most = kUnbounded;

  Counts operator&(const Counts& other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }
  auto operator<=>(const Counts&) const = default;
};

struct StringConstraints {
  Counts length;
  std::set<const Automaton*> patterns;

  auto operator<=>(const StringConstraints&) const = default;
};

struct ArrayConstraints {
  Counts length;
  std::vector<AllOf> first_items;
  AllOf other_items;

  const AllOf& item(size_t index) const;
  bool operator==(const ArrayConstraints&) const = default;
};

struct ObjectConstraints {
  std::vector<std::string> names;  // of `properties`, in the schema's order
  std::map<std::string, AllOf> properties;
  std::set<std::string> required;
  AllOf other_properties;
  AllOf property_names;
  bool lists_properties = false;  // has the keyword, even with none in it

  const AllOf& property(const std::string& name) const;
  bool operator==(const ObjectConstraints&) const = default;
};

// Each as the schema writes it, under a text that equal values share.
using JsonValues = std::map<std::string, const Json*>;

// What a schema asks of a value, apart from choices between other schemas.
struct Constraints {
  unsigned types = kAnyType;
  std::optional<JsonValues> values;
  Interval number;
  StringConstraints string;
  ArrayConstraints array;
  ObjectConstraints object;
};

// What fits both.
Constraints intersection(const Constraints& left, const Constraints& right);
// About how many allocations a copy takes.
int64_t size_of(const Constraints& constraints);

}  // namespace troupe::core::masking
