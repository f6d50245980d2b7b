#pragma once

#include <optional>
#include <string>

#include "graph/program.hpp"

// Proves that the rows of a batch do not affect each other. The rows are the size that a symbol
// names.
namespace troupe::core {

// The one axis whose size is the rows, or a multiple with each row's part in one piece. Nothing
// unless all other sizes are constants.
std::optional<int64_t> row_axis(const Fact& fact, const std::string& symbol);

// The first node of an analysed function in which a row's bits might depend on other rows, or on
// their number. Null if there is none. Those that keep state are trusted to keep sequences apart.
const Node* first_node_mixing_rows(const Function& function, const std::string& symbol);

}  // namespace troupe::core
