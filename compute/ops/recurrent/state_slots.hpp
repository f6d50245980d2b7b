#pragma once

#include <vector>

#include "compute/page_store.hpp"
#include "graph/page_table.hpp"

namespace troupe::core {

// The rows that one sequence has in a step, and its slots of a recurrent pool.
struct SlottedSequence {
  int64_t first_row;
  int64_t rows;
  PageStore::Page before;  // null where the sequence begins
  PageStore::Page after;
  int64_t part_floats;

  // One part of the slot to write, filled with the state so far.
  float* resumed(int64_t part) const;
};

// Throws unless the tensor is a recurrent pool's table of so many rows.
std::vector<SlottedSequence> slotted_sequences(const Tensor& table, int64_t rows, PageStore& store,
                                               int64_t parts, int64_t part_floats);

}  // namespace troupe::core
