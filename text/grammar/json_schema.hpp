#pragma once

#include "base/json.hpp"
#include "text/grammar/grammar.hpp"

namespace troupe::core {

// JSON texts that fit the schema, with no white space around them. A keyword that would not be
// enforced is an InputError that names it and its place; so is a schema that nothing fits.
Grammar grammar_of_schema(const Json& schema);

}  // namespace troupe::core
