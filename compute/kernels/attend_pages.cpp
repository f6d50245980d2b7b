// The keys are taken in blocks at fixed positions, each with a softmax of its own, and a query's
// blocks are merged in their order. That is the same arithmetic for any tile of queries.

#include "compute/kernels/attend_pages.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "compute/kernels/page_loops.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kPagesInBlock = 16;
constexpr int64_t kKeysInBlock = kPagesInBlock * kPageTokens;
// Enough to use a block often while it is in the cache, and few enough that little of the square
// on the diagonal is wasted.
constexpr int64_t kQueriesInTile = 48;

struct SeenKeys {
  int64_t first;
  int64_t end;

  SeenKeys within(SeenKeys other) const {
    return {std::max(first, other.first), std::min(end, other.end)};
  }
  int64_t count() const { return end - first; }
};

SeenKeys seen_from(int64_t position, int64_t window) {
  return {window == 0 ? 0 : std::max<int64_t>(position + 1 - window, 0), position + 1};
}

// Queries of one sequence and one head of keys. They are numbered by row, and within that by head.
struct QueryTile {
  const PagedSequence* sequence;
  const std::vector<PageStore::Page>* pages;
  int64_t key_head;
  int64_t first;
  int64_t count;
  double effort;
};

// Attends for one tile after another, in the same scratch memory.
class TileAttender {
 public:
  explicit TileAttender(const PagedAttentionJob& job)
      : job_(job),
        group_(job.query.heads / job.key.heads),
        value_format_(job.format.values_in_keys ? PageFormat{kFloat32, 0, job.format.value_size}
                                                : job.format),
        scratch_(kFloat32, {kQueriesInTile *
                            (job.format.key_size + kScoreStride + 2 * job.format.value_stride())}) {
    if (job.format.values_in_keys)
      unpacked_ = Buffer::allocate(kPagesInBlock * value_format_.bytes());
  }

  void attend(const QueryTile& tile) {
    begin(tile);
    const SeenKeys all = {seen_[0].first, seen_[tile.count - 1].end};
    for (int64_t first = all.first / kKeysInBlock * kKeysInBlock; first < all.end;
         first += kKeysInBlock)
      add_block(tile, all.within({first, first + kKeysInBlock}));
    finish(tile);
  }

 private:
  // Rows that are a power of two apart would crowd into few sets of the cache.
  static constexpr int64_t kScoreStride = kKeysInBlock + kPageTokens;

  int64_t row_of(const QueryTile& tile, int64_t query) const {
    return (tile.first + query) / group_;
  }
  int64_t head_of(const QueryTile& tile, int64_t query) const {
    return tile.key_head * group_ + (tile.first + query) % group_;
  }

  void begin(const QueryTile& tile) {
    const int64_t value_stride = job_.format.value_stride();
    scores_ = {scratch_.mutable_data<float>(), kScoreStride, tile.count};
    sums_ = {scores_[kQueriesInTile], value_stride, tile.count};
    totals_ = {sums_[kQueriesInTile], value_stride, tile.count};
    queries_ = {totals_[kQueriesInTile], job_.format.key_size, tile.count};
    std::fill_n(totals_.data, tile.count * value_stride, 0.0F);
    for (int64_t query = 0; query < tile.count; ++query) {
      const int64_t row = row_of(tile, query);
      const int64_t head = head_of(tile, query);
      std::copy_n(job_.query.at(tile.sequence->first_row + row, head), job_.format.key_size,
                  queries_[query]);
      seen_[query] = seen_from(tile.sequence->first_position + row, job_.window);
      so_far_[query] = {std::numeric_limits<float>::lowest(), 0};
      if (job_.sinks != nullptr) so_far_[query] = {job_.sinks[head], kExponentialLift};
    }
  }

  void add_block(const QueryTile& tile, SeenKeys block) {
    const int64_t first_page = block.first / kPageTokens;
    const int64_t page_count = (block.end - 1) / kPageTokens + 1 - first_page;
    const std::byte* parts[kPagesInBlock];
    for (int64_t i = 0; i < page_count; ++i)
      parts[i] = (*tile.pages)[first_page + i - tile.sequence->first_page()].part(tile.key_head);
    const HeadPages pages(parts, page_count);
    score_pages(job_.format, pages, queries_, scores_);

    // From here on, keys count from the first of these pages.
    SeenKeys own[kQueriesInTile];
    Exponentials<float> of_block[kQueriesInTile];
    for (int64_t query = 0; query < tile.count; ++query) {
      const SeenKeys seen = seen_[query].within(block);
      own[query] = {seen.first - first_page * kPageTokens, seen.end - first_page * kPageTokens};
      if (seen.count() > 0) of_block[query] = weigh(scores_[query], page_count, own[query]);
    }
    scale_weights(pages, scores_);
    for (int64_t i = 0; unpacked_ && i < page_count; ++i) {
      std::byte* const copy = unpacked_->bytes().data() + i * value_format_.bytes();
      unpack_values(job_.format, std::exchange(parts[i], copy), copy);
    }
    sum_values(pages, std::span(own, tile.count));
    for (int64_t query = 0; query < tile.count; ++query)
      if (own[query].count() > 0) merge(query, of_block[query]);
  }

  Exponentials<float> weigh(float* scores, int64_t page_count, SeenKeys keys) const {
    const bool is_capped = job_.softcap != 0;
    if (is_capped)
      cap_scores(std::span(scores, page_count * kPageTokens), job_.scale, job_.softcap);
    return loops_.exponentiate(std::span(scores + keys.first, keys.count()),
                               is_capped ? 1 : job_.scale, nullptr, scores + keys.first);
  }

  // A weight of 0 would not hide a value of NaN, so each query reads only its own keys' values.
  // Those that all queries see are read once, and the ragged ends a row at a time.
  void sum_values(HeadPages pages, std::span<const SeenKeys> own) const {
    const auto add = [&](int64_t query, int64_t count, SeenKeys keys) {
      if (keys.count() > 0)
        add_values(value_format_, pages, keys.first, keys.end, scores_.part(query, count),
                   sums_.part(query, count));
    };
    const auto add_by_row = [&](SeenKeys limits) {
      for (int64_t query = 0, end = 0; query < std::ssize(own); query = end) {
        while (end < std::ssize(own) && seen_[end].end == seen_[query].end) ++end;
        add(query, end - query, own[query].within(limits));
      }
    };
    std::fill_n(sums_.data, sums_.count * sums_.stride, 0.0F);
    const SeenKeys shared = own.front().within(own.back());
    add_by_row({0, shared.first});
    add(0, std::ssize(own), shared);
    add_by_row({std::max(shared.first, shared.end), kKeysInBlock});
  }

  void merge(int64_t query, Exponentials<float> block) {
    Exponentials<float>& all = so_far_[query];
    const float largest = std::max(all.largest, block.largest);
    const float old_share = all.sum == 0 ? 0 : std::exp(all.largest - largest);
    const float new_share = block.largest == largest ? 1 : std::exp(block.largest - largest);
    all = {largest, all.sum * old_share + block.sum * new_share};
    const std::span<float> total(totals_[query], totals_.stride);
    if (old_share != 1) loops_.apply(total, {.factor = old_share}, total.data());
    loops_.apply(std::span(sums_[query], sums_.stride),
                 {.factor = new_share, .biases = total.data()}, total.data());
  }

  void finish(const QueryTile& tile) const {
    const int64_t size = job_.format.value_size;
    for (int64_t query = 0; query < tile.count; ++query) {
      const int64_t row = tile.sequence->first_row + row_of(tile, query);
      loops_.apply(std::span(totals_[query], size), {.factor = 1 / so_far_[query].sum},
                   job_.out + (row * job_.query.heads + head_of(tile, query)) * size);
    }
  }

  const PagedAttentionJob& job_;
  const RowLoops<float>& loops_ = row_loops<float>();
  const int64_t group_;
  const PageFormat value_format_;
  Tensor scratch_;
  std::shared_ptr<Buffer> unpacked_;

  // For each query of the tile.
  FloatRows queries_{};
  FloatRows scores_{};
  FloatRows sums_{};    // of one block
  FloatRows totals_{};  // of the blocks so far
  SeenKeys seen_[kQueriesInTile]{};
  Exponentials<float> so_far_[kQueriesInTile]{};
};

using PagesBySequence = std::vector<std::vector<PageStore::Page>>;

PagesBySequence find_pages(const PagedAttentionJob& job, PageStore& store) {
  PagesBySequence found;
  for (const PagedSequence& sequence : job.table) {
    const int64_t first_needed = seen_from(sequence.first_position, job.window).first / kPageTokens;
    if (sequence.first_page() > first_needed)
      throw InputError("the page table lacks page {} of a sequence", first_needed);
    std::vector<PageStore::Page>& pages = found.emplace_back();
    pages.reserve(sequence.pages.size());
    for (const int32_t number : sequence.pages)
      pages.push_back(store.page(number, job.key.heads, job.format.bytes()));
  }
  return found;
}

void store_new_tokens(const PagedAttentionJob& job, const PagesBySequence& pages) {
  constexpr double kEffortForAnElement = 4;
  const int64_t rows = job.table.back().first_row + job.table.back().rows;
  const double effort = kEffortForAnElement * rows * (job.format.key_size + job.format.value_size);
  parallel_for(job.key.heads, effort, [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      for (size_t index = 0; index < job.table.size(); ++index) {
        const PagedSequence& sequence = job.table[index];
        for (int64_t i = 0; i < sequence.rows; ++i) {
          const int64_t position = sequence.first_position + i;
          const int64_t row = sequence.first_row + i;
          store_token(job.format, job.key.at(row, head), job.value.at(row, head),
                      pages[index][position / kPageTokens - sequence.first_page()].part(head),
                      position % kPageTokens);
        }
      }
    }
  });
}

// The costliest first, so that the threads end together.
std::vector<QueryTile> query_tiles(const PagedAttentionJob& job, const PagesBySequence& pages) {
  constexpr double kMultiplyAddsAtOnce = 8;
  constexpr double kQueriesPerFetch = 8;
  const int64_t group = job.query.heads / job.key.heads;
  std::vector<QueryTile> tiles;
  for (size_t index = 0; index < job.table.size(); ++index) {
    const PagedSequence& sequence = job.table[index];
    for (int64_t first = 0; first < sequence.rows * group; first += kQueriesInTile) {
      const int64_t count = std::min(kQueriesInTile, sequence.rows * group - first);
      const int64_t keys =
          seen_from(sequence.first_position + (first + count - 1) / group, job.window).count();
      const double effort = (count + kQueriesPerFetch) * keys *
                            (job.format.key_size + job.format.value_size) / kMultiplyAddsAtOnce;
      for (int64_t head = 0; head < job.key.heads; ++head)
        tiles.push_back({&sequence, &pages[index], head, first, count, effort});
    }
  }
  std::ranges::stable_sort(tiles, std::greater(), &QueryTile::effort);
  return tiles;
}

}  // namespace

void attend_pages(const PagedAttentionJob& job, PageStore& store) {
  const PagesBySequence pages = find_pages(job, store);
  store_new_tokens(job, pages);

  const std::vector<QueryTile> tiles = query_tiles(job, pages);
  double effort = 0;
  for (const QueryTile& tile : tiles) effort += tile.effort;
  const int64_t threads = std::min<int64_t>(available_threads(), std::ssize(tiles));
  std::atomic<size_t> next = 0;
  parallel_for(threads, effort / threads, [&](int64_t, int64_t) {
    TileAttender attender(job);
    for (size_t index = next++; index < tiles.size(); index = next++) attender.attend(tiles[index]);
  });
}

}  // namespace troupe::core
