#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "base/json.hpp"
#include "text/grammar/budget.hpp"

namespace troupe::core::masking {

// Between the values in a schema and their places, such as #/properties/age.
class JsonPlaces {
 public:
  // Refuses a schema that is too large or too deep.
  JsonPlaces(const Json& root, Budget& budget) { add(root, "#", 0, budget); }

  std::string_view place_of(const Json& value) const { return places_.at(&value); }
  // What a $ref names, or null.
  const Json* find(std::string_view reference) const;

 private:
  void add(const Json& value, const std::string& place, int depth, Budget& budget);

  std::map<std::string, const Json*> values_;
  std::unordered_map<const Json*, std::string_view> places_;
};

}  // namespace troupe::core::masking
