#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.hpp"
#include "placement/sharding/split.hpp"

// What sharding knows of operators.
namespace troupe::core {

// A way to run a kernel in pieces. A piece takes the same fraction of everything that is divided.
struct Way {
  std::vector<Split> inputs;
  std::vector<Split> outputs;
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
