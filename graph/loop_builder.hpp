#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "graph/function_builder.hpp"

namespace troupe::core {

// What Loop, Scan and SequenceMap have in common.
struct Loop {
  std::string scope;
  Operand limit;      // the most trips; null for no limit
  Operand condition;  // for the first trip; null if the body's condition is ignored
  Operands carried;
  // One for each value that every trip adds to a sequence: the kernel that ends that sequence.
  std::vector<std::optional<Operation>> endings;
  Shape counter_shape;
  Shape condition_shape;  // of the true that the body sees when there is no condition
};

// What a trip begins with.
struct TripInputs {
  Operand counter;
  Operand condition;
  Operands carried;
};

struct TripOutputs {
  Operand condition;  // may be null if the loop has none
  Operands values;    // those carried, then those gathered
};

using TripBuilder = FunctionRef<TripOutputs(FunctionBuilder&, const TripInputs&)>;

// Adds a call that chooses between two new functions: one that makes a trip and ends in the same
// call, and one that finishes. Gives the last carried values, then the gathered ones.
Operands add_loop(FunctionBuilder& caller, const Origin& origin, const Loop& loop,
                  TripBuilder trip);

}  // namespace troupe::core
