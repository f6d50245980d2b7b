#pragma once

#include <string>

#include "graph/program.hpp"

// A size that nothing determines gets a symbol of its own, so that later nodes can see that they
// share it. Such a symbol means something only within one activation of one function.
namespace troupe::core {

bool is_local_symbol(const std::string& name);

// Gives each unknown size of a tensor a symbol made from the variable's id.
void name_unknown_sizes(Fact& fact, VariableId id);

// For a fact that leaves its function.
Fact without_local_symbols(const Fact& fact);

// For a fact of the function that is inlined as the `instance`-th.
Fact with_own_local_symbols(const Fact& fact, size_t instance);

}  // namespace troupe::core
