#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "text/grammar/constraints.hpp"

namespace troupe::core::masking {

struct Schema {
  std::string place;  // such as #/properties/age
  Constraints own{};
  // The numbers of other schemas. What $ref names is among `all_of`.
  std::vector<int32_t> all_of{};
  std::vector<int32_t> any_of{};
  std::vector<int32_t> one_of{};
  bool is_nullable = false;
};

// Points into the JSON that it was read from.
struct SchemaDocument {
  std::deque<Schema> schemas;  // the root is first
  std::map<std::string, Automaton> patterns;
};

// Reads the root and all that it refers to. Refuses each keyword that would not be enforced.
SchemaDocument read_schemas(const Json& root, Budget& budget);

InputError schema_error(std::string_view keyword, std::string_view place, std::string_view reason);

}  // namespace troupe::core::masking
