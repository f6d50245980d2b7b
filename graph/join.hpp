#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "graph/fact.hpp"

namespace troupe::core {

// What is true of a value that is described by `a` or by `b`. Repeated joins reach a fixpoint.
Fact join(const Fact& a, const Fact& b);

// Whether the two certainly differ in kind or element type, so that their join says nothing.
bool clash(const Fact& a, const Fact& b);

// The fact of a function value. Captures nested deeply are forgotten, to keep facts finite.
Fact closure_fact(std::vector<ClosureFact> closures);

// With every size changed: those of shapes, lengths, symbolic elements and captures.
Fact map_dims(const Fact& fact, FunctionRef<Dim(const Dim&)> change);

}  // namespace troupe::core
