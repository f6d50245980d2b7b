#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

// Sorts the nodes of one model's graphs. A node also reads what its subgraphs take from outside.
class NodeOrder {
 public:
  // Each node after those whose outputs it reads, and otherwise as in the file. Throws for a cycle.
  std::vector<const Node*> sorted(const Graph& graph);

 private:
  using Names = std::vector<std::string_view>;

  Names names_read_by(const Node& node);
  const Names& outer_names_of(const Graph& graph);

  std::unordered_map<const Graph*, Names> outer_names_;
  int depth_ = 0;
};

}  // namespace troupe::core::onnx
