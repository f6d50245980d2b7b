#pragma once

#include <set>
#include <string>
#include <string_view>

// Checks the rule that a rewrite may change the last bits of an inexact result, and nothing else.
namespace troupe::core {

enum class Results {
  kExact,    // in float32 and on small whole numbers, no bit may differ
  kInexact,  // the graph has roots, exponentials or the like
};

struct TriedGraph {
  std::string_view why;
  Results results;
  std::string_view nodes;
};

// What the graphs that were tried have exercised.
struct Coverage {
  std::set<std::string> rewrites;
  std::set<std::string> divided_operators;
};

// Runs a graph as written, rewritten and sharded: in float32 and float16, on NaN, infinities, huge
// values and sizes of 0 and 1. Gives the first unlawful difference, or nothing.
//
// `head` is ONNX text from the list of inputs to the opening brace. Its float32 values take the
// type under test, and inputs whose names begin with "w" become weights. Adding the constant
// `large` and then `minus_large` rounds to a whole number.
std::string unfaithfulness(std::string_view head, const TriedGraph& graph, Coverage& coverage);

}  // namespace troupe::core
