#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace troupe::core {

// Analyses a graph without calls, given in ONNX's text syntax from its list of inputs on. Inputs
// whose names begin with "w" become random weights. Gives the operators that are left, in order,
// or else how its results on random inputs differ from those of the graph as written.
std::string operators_after_rewrites(std::string_view graph, int opset = 20);

struct RewriteRow {
  std::string_view why;
  std::string_view nodes;
  std::string_view want;
};

// The start of a graph, which each row completes with its nodes.
struct GraphHead {
  std::string_view text;

  void expect_rewrites(std::initializer_list<RewriteRow> rows) const;
};

}  // namespace troupe::core
