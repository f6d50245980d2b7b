#pragma once

#include "graph/operation.hpp"

namespace troupe::core {

// Throws a ModelError for an attribute that the operator does not have, and so would ignore. It is
// for what users write; rewrites give operators attributes of their own. An operator that is not
// supported passes, since that is the thing to report.
void expect_known_attributes(const Operation& operation);

}  // namespace troupe::core
