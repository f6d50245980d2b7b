#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.hpp"

// What sharding knows of operators.
namespace troupe::core {

// How the pieces of a kernel divide one of its values: along an axis, or as one of these says.
using Axis = int64_t;
inline constexpr Axis kUndivided = -1;    // each piece reads, or makes, all of it
inline constexpr Axis kAddends = -2;      // an output that is the sum of the pieces' outputs
inline constexpr Axis kAfterSum = -3;     // an input that is added to that sum
inline constexpr Axis kByColumns = -4;    // a packed matrix
inline constexpr Axis kByRows = -5;       // a packed matrix
inline constexpr Axis kIntoOwnRows = -6;  // indices, of which a piece looks up those that it holds
inline constexpr Axis kPieceShape = -7;   // the shape of the output
inline constexpr Axis kCopied = -8;       // a parameter of which each worker has its own copy

// Whether each piece reads its own slice of such an input.
constexpr bool is_cut(Axis axis) {
  return axis >= 0 || axis == kByColumns || axis == kByRows;
}

// A way to run a kernel in pieces. A piece takes the same fraction of everything that is divided.
struct Way {
  std::vector<Axis> inputs;
  std::vector<Axis> outputs;
  std::vector<std::string> counts;  // the attributes that are divided too
  std::vector<int64_t> extents;     // of all that is divided, so every cut must divide each evenly
};

// The ways in which a kernel can go on with inputs that are divided already.
std::vector<Way> ways_to_follow(const Function& function, const Node& node);

// The way to divide a product's weights, or a table of at least so many bytes.
std::optional<Way> way_to_start(const Function& function, const Node& node, int32_t workers,
                                double least_table_bytes);

// Whether any piece of an input that is divided on `axis` can stand in for the whole.
bool reads_only_other_sizes(const Function& function, const Node& node, size_t input, Axis axis);

// The size of an axis, if that is a positive constant.
std::optional<int64_t> extent_of(const Fact& fact, Axis axis);

}  // namespace troupe::core
