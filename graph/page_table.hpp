#pragma once

#include <span>
#include <vector>

#include "base/tensor.hpp"

namespace troupe::core {

// The tokens of one page: as many as a vector has lanes.
inline constexpr int64_t kPageTokens = 16;

// The rows that one sequence has in a step, and where its state lies in one pool.
struct PagedSequence {
  static constexpr int32_t kNoSlot = -1;

  int64_t first_row;  // those of all sequences follow each other
  int64_t rows;
  int64_t first_position;
  // For attention, the pages up to that of the last row; a window may have freed the first ones.
  // For a recurrent layer, the slot to read, which is kNoSlot at position 0, and then the slot to
  // write, which may be the same.
  std::span<const int32_t> pages;

  int64_t end_position() const { return first_position + rows; }
  // The place of pages[0] among all that the sequence has had.
  int64_t first_page() const { return (end_position() - 1) / kPageTokens + 1 - std::ssize(pages); }
};

using PageTable = std::vector<PagedSequence>;

// int32[entries]. It is padded, so that few shapes serve all steps.
Tensor encoded(const PageTable& table);
// The pages stay in the tensor. Throws unless it is a table of so many rows.
PageTable page_table_in(const Tensor& tensor, int64_t rows);

}  // namespace troupe::core
