#pragma once

#include <vector>

#include "compute/kernels/attend_pages.hpp"
#include "compute/kernels/page_loops.hpp"

// How attention over pages is shared among threads. No result depends on it.
namespace troupe::core {

// Enough to use a block often while it is in the cache, and few enough that little of the square
// on the diagonal is wasted.
inline constexpr int64_t kQueriesInTile = 48;

inline KeyRange keys_seen_from(int64_t position, int64_t window) {
  return {window == 0 ? 0 : std::max<int64_t>(position + 1 - window, 0), position + 1};
}

// Queries of one sequence and one head of keys. They are numbered by row, and within that by head.
struct QueryTile {
  static constexpr int64_t kNotSplit = -1;

  size_t sequence;  // in the table
  int64_t key_head;
  int64_t first;
  int64_t count;
  KeyRange keys;  // that any of them sees
  double effort;
  // If each of its blocks is a task: where their softmaxes wait to be merged, in floats.
  int64_t partials = kNotSplit;

  int64_t first_block() const { return keys.first / kKeysInBlock; }
  int64_t end_block() const { return (keys.end - 1) / kKeysInBlock + 1; }
};

struct AttentionTasks {
  struct Task {
    size_t tile;
    int64_t first_block;
    int64_t end_block;
  };

  // A tile that would keep one thread busy while others idle is split along its keys.
  AttentionTasks(const PagedAttentionJob& job, int threads);

  std::vector<QueryTile> tiles;
  std::vector<Task> tasks;  // whole tiles first, from the costliest, so that threads end together
  double effort = 0;
  int64_t most_queries = 0;  // of a tile
  int64_t partial_floats = 0;
};

}  // namespace troupe::core
