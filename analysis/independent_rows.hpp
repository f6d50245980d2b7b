#pragma once

#include <optional>
#include <set>
#include <string>

#include "graph/program.hpp"

// Proves that the rows of a batch do not affect each other.
namespace troupe::core {

struct Rows {
  std::string symbol;                 // for their number
  std::set<std::string> fixed_sizes;  // symbols that are the same for any number of them

  bool is_fixed(const Dim& size) const;
};

// The one axis whose size is the rows, or a multiple with each row's part in one piece. Nothing
// unless all other sizes are fixed.
std::optional<int64_t> row_axis(const Fact& fact, const Rows& rows);

// The first node of an analysed function in which a row's bits might depend on other rows, or on
// their number. Null if there is none. Those that keep state are trusted to keep sequences apart.
const Node* first_node_mixing_rows(const Function& function, const Rows& rows);

// Whether requests to an analysed program may be joined along the first axis of the inputs that
// they give, and each then gets its own bits from that axis of the outputs. It says for each input
// whether such a request may give it, and nothing if the program allows no batch.
std::vector<bool> inputs_that_batch(const Program& program);

}  // namespace troupe::core
