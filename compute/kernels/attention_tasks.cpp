#include "compute/kernels/attention_tasks.hpp"

#include <utility>

namespace troupe::core {
namespace {

constexpr double kMultiplyAddsAtOnce = 8;
// Fetching a key from memory takes as long as scoring it for so many.
constexpr double kQueriesPerFetch = 24;
constexpr int kAttentionTasksPerThread = 8;
constexpr int64_t kMostPartialFloats = 16 << 20;

std::vector<QueryTile> query_tiles(const PagedAttentionJob& job) {
  const int64_t group = job.query.heads / job.key.heads;
  std::vector<QueryTile> tiles;
  tiles.reserve(job.table.size() * job.key.heads);
  for (size_t index = 0; index < job.table.size(); ++index) {
    const PagedSequence& sequence = job.table[index];
    const auto seen_by = [&](int64_t query) {
      return keys_seen_from(sequence.first_position + query / group, job.window);
    };
    for (int64_t first = 0; first < sequence.rows * group; first += kQueriesInTile) {
      const int64_t count = std::min(kQueriesInTile, sequence.rows * group - first);
      const KeyRange keys = {seen_by(first).first, seen_by(first + count - 1).end};
      const double effort = (count + kQueriesPerFetch) * in_whole_vectors(keys.count()) *
                            (job.format.key_size + job.format.value_size) / kMultiplyAddsAtOnce;
      for (int64_t head = 0; head < job.key.heads; ++head)
        tiles.push_back({index, head, first, count, keys, effort});
    }
  }
  return tiles;
}

}  // namespace

AttentionTasks::AttentionTasks(const PagedAttentionJob& job, int threads)
    : tiles(query_tiles(job)) {
  std::ranges::sort(tiles, std::greater(), &QueryTile::effort);
  for (const QueryTile& tile : tiles) {
    effort += tile.effort;
    most_queries = std::max(most_queries, tile.count);
  }

  tasks.reserve(tiles.size());
  for (size_t index = 0; index < tiles.size(); ++index) {
    QueryTile& tile = tiles[index];
    const int64_t blocks = tile.end_block() - tile.first_block();
    const int64_t floats = blocks * PartialSoftmax::floats_for(job.format, tile.count);
    const bool is_long = tile.effort * threads * kAttentionTasksPerThread > effort;
    if (threads > 1 && blocks > 1 && is_long && partial_floats + floats <= kMostPartialFloats)
      tile.partials = std::exchange(partial_floats, partial_floats + floats);
    else
      tasks.push_back({index, tile.first_block(), tile.end_block()});
  }
  for (size_t index = 0; index < tiles.size(); ++index) {
    if (tiles[index].partials == QueryTile::kNotSplit) continue;
    for (int64_t block = tiles[index].first_block(); block < tiles[index].end_block(); ++block)
      tasks.push_back({index, block, block + 1});
  }
}

}  // namespace troupe::core
