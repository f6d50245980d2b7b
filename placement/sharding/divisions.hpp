#pragma once

#include <optional>
#include <vector>

#include "placement/sharding/ways.hpp"

namespace troupe::core {

// Values and kernels that are all cut at the same fractions, such as those of one attention layer.
using FamilyId = int32_t;

struct Division {
  Split split;
  FamilyId family = -1;

  bool is_along_axis() const { return std::holds_alternative<Along>(split); }
  Axis axis() const { return std::get<Along>(split).axis; }
  friend bool operator==(const Division&, const Division&) = default;
};

struct DividedNode {
  Way way;
  FamilyId family;
};

struct FunctionDivisions {
  std::vector<Division> variables;  // as each is made, or passed in
  std::vector<Division> results;    // as its callers take them
  std::vector<std::optional<DividedNode>> nodes;
};

struct Divisions {
  std::vector<FunctionDivisions> functions;
  std::vector<int64_t> units;  // for each family: its cuts are at multiples of one in so many
};

// Decides what is divided, and on which axes. Products start divisions, and kernels and calls hand
// them on. Where that leads to a kernel that needs a whole value, the products' results are put
// together at once instead. The program's own inputs and outputs are whole.
Divisions find_divisions(const Program& program, int32_t workers, double least_table_bytes);

}  // namespace troupe::core
