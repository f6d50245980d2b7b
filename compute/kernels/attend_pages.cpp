// The keys are taken in blocks at fixed positions, each with a softmax of its own, and a query's
// blocks are merged in their order. That is the same arithmetic for any tile of queries, and
// whichever threads take the blocks.

#include "compute/kernels/attend_pages.hpp"

#include <atomic>
#include <limits>

#include "base/error.hpp"
#include "compute/kernels/attention_tasks.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Where the pages of a step's sequences lie.
class StepPages {
 public:
  StepPages(const PagedAttentionJob& job, PageStore& store) : job_(job) {
    const size_t part_bytes = job.format.bytes();
    size_t count = 0;
    for (const PagedSequence& sequence : job.table) count += sequence.pages.size();
    pages_.reserve(count);
    origins_.reserve(job.table.size());
    for (const PagedSequence& sequence : job.table) {
      const int64_t first_needed =
          keys_seen_from(sequence.first_position, job.window).first / kPageTokens;
      if (sequence.first_page() > first_needed)
        throw InputError("the page table lacks page {} of a sequence", first_needed);
      origins_.push_back(std::ssize(pages_) - sequence.first_page());
      for (const int32_t number : sequence.pages)
        pages_.push_back(store.page(number, job.key.heads, part_bytes));
    }
  }

  std::byte* part(size_t sequence, int64_t head, int64_t position) const {
    return pages_[origins_[sequence] + position / kPageTokens].part(head);
  }

  // Stores those of the step's tokens that are among `keys`.
  void store(size_t index, int64_t head, KeyRange keys) const {
    const PagedSequence& sequence = job_.table[index];
    keys = keys.within({sequence.first_position, sequence.end_position()});
    for (int64_t position = keys.first; position < keys.end; ++position) {
      const int64_t row = sequence.first_row + position - sequence.first_position;
      store_token(job_.format, job_.key.at(row, head), job_.value.at(row, head),
                  part(index, head, position), position % kPageTokens);
    }
  }

 private:
  const PagedAttentionJob& job_;
  std::vector<PageStore::Page> pages_;
  std::vector<int64_t> origins_;  // where each sequence's page 0 is, or would be, in pages_
};

// No other tile then reads its pages, so each task can store the tokens of its own blocks.
bool has_one_tile(const PagedAttentionJob& job, const PagedSequence& sequence) {
  return sequence.rows * job.query.heads <= kQueriesInTile * job.key.heads;
}

void store_prompts(const PagedAttentionJob& job, const StepPages& pages) {
  constexpr double kEffortForAnElement = 8;
  const double effort =
      kEffortForAnElement * kPageTokens * (job.format.key_size + job.format.value_size);
  for (size_t index = 0; index < job.table.size(); ++index) {
    const PagedSequence& sequence = job.table[index];
    if (has_one_tile(job, sequence)) continue;
    const int64_t first_page = sequence.first_position / kPageTokens;
    const int64_t count = (sequence.end_position() - 1) / kPageTokens + 1 - first_page;
    parallel_for(count * job.key.heads, effort, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        const int64_t first = (first_page + part / job.key.heads) * kPageTokens;
        pages.store(index, part % job.key.heads, {first, first + kPageTokens});
      }
    });
  }
}

// What the threads of one job share.
struct SharedAttention {
  const PagedAttentionJob& job;
  const StepPages& pages;
  const AttentionTasks& plan;
  float* partials;
  std::vector<std::atomic<int64_t>> blocks_done;  // of each tile that is split
  std::atomic<size_t> next_task;
};

// One thread's part: a task after another, in the same scratch memory.
class TileAttender {
 public:
  explicit TileAttender(SharedAttention& shared)
      : shared_(shared),
        job_(shared.job),
        group_(job_.query.heads / job_.key.heads),
        softmax_floats_(PartialSoftmax::floats_for(job_.format, shared.plan.most_queries)),
        block_floats_(BlockAttention::scratch_floats(job_.format, shared.plan.most_queries)),
        scratch_(kFloat32, {2 * softmax_floats_ + block_floats_ +
                            shared.plan.most_queries * job_.format.key_size}) {}

  // The next task is taken a block early, so that its pages can be fetched meanwhile.
  void work_from(size_t first_task) {
    Block block = first_block_of(first_task);
    prefetch_pages(job_.format, block.pages());
    while (block.task != nullptr) {
      const Block next = block.number + 1 < block.task->end_block
                             ? block_of(*block.task, block.number + 1)
                             : first_block_of(shared_.next_task++);
      attend(block, next.pages());
      block = next;
    }
  }

 private:
  struct Block {
    const AttentionTasks::Task* task = nullptr;  // null once none is left
    int64_t number = 0;
    KeyRange keys{};
    size_t page_count = 0;
    const std::byte* parts[kPagesInBlock];

    HeadPages pages() const { return {parts, page_count}; }
  };

  Block first_block_of(size_t task) const {
    const std::vector<AttentionTasks::Task>& tasks = shared_.plan.tasks;
    return task < tasks.size() ? block_of(tasks[task], tasks[task].first_block) : Block();
  }

  Block block_of(const AttentionTasks::Task& task, int64_t number) const {
    const QueryTile& tile = shared_.plan.tiles[task.tile];
    Block block = {&task, number,
                   tile.keys.within({number * kKeysInBlock, (number + 1) * kKeysInBlock})};
    for (int64_t position = start_of_page(block.keys.first); position < block.keys.end;
         position += kPageTokens)
      block.parts[block.page_count++] = shared_.pages.part(tile.sequence, tile.key_head, position);
    return block;
  }

  static int64_t start_of_page(int64_t position) { return position / kPageTokens * kPageTokens; }

  void attend(const Block& block, HeadPages upcoming) {
    const QueryTile& tile = shared_.plan.tiles[block.task->tile];
    if (tile_ != &tile) take_queries(tile);
    if (has_one_tile(job_, job_.table[tile.sequence]))
      shared_.pages.store(tile.sequence, tile.key_head, block.keys);

    const int64_t origin = start_of_page(block.keys.first);
    KeyRange seen[kQueriesInTile];
    for (int64_t query = 0; query < tile.count; ++query) {
      const KeyRange own = queries_[query].keys.within(block.keys);
      seen[query] = {own.first - origin, own.end - origin};
    }
    attend_block({.format = job_.format,
                  .scale = job_.scale,
                  .softcap = job_.softcap,
                  .queries = query_rows(),
                  .pages = block.pages(),
                  .seen = std::span(seen, tile.count),
                  .upcoming = upcoming,
                  .scratch = room(2 * softmax_floats_)},
                 softmax_of(block.number));

    // Of a tile that is split, the thread that ends the last task merges all.
    if (tile.partials == QueryTile::kNotSplit)
      merge(block.number);
    else if (++shared_.blocks_done[block.task->tile] == tile.end_block() - tile.first_block())
      for (int64_t number = tile.first_block(); number < tile.end_block(); ++number) merge(number);
  }

  void take_queries(const QueryTile& tile) {
    tile_ = &tile;
    const PagedSequence& sequence = job_.table[tile.sequence];
    for (int64_t query = 0; query < tile.count; ++query) {
      const int64_t row = (tile.first + query) / group_;
      const int64_t head = tile.key_head * group_ + (tile.first + query) % group_;
      queries_[query] = {sequence.first_row + row, head,
                         keys_seen_from(sequence.first_position + row, job_.window)};
      std::copy_n(job_.query.at(sequence.first_row + row, head), job_.format.key_size,
                  query_rows()[query]);
    }
  }

  void merge(int64_t block) {
    const PartialSoftmax total = PartialSoftmax::at(room(0), job_.format, tile_->count);
    if (block == tile_->first_block()) begin(total);
    merge_softmax(softmax_of(block), total);
    if (block + 1 == tile_->end_block()) finish(total);
  }

  void begin(const PartialSoftmax& total) const {
    const bool has_sinks = job_.sinks != nullptr;
    for (int64_t query = 0; query < tile_->count; ++query) {
      total.largest[query] =
          has_sinks ? job_.sinks[queries_[query].head] : std::numeric_limits<float>::lowest();
      total.weights[query] = has_sinks ? kExponentialLift : 0;
    }
    std::fill_n(total.values.data, total.values.count * total.values.stride, 0.0F);
  }

  void finish(const PartialSoftmax& total) const {
    const RowLoops<float>& loops = row_loops<float>();
    const int64_t size = job_.format.value_size;
    for (int64_t index = 0; index < tile_->count; ++index) {
      const Query& query = queries_[index];
      loops.apply(std::span(total.values[index], size), {.factor = 1 / total.weights[index]},
                  job_.out + (query.row * job_.query.heads + query.head) * size);
    }
  }

  PartialSoftmax softmax_of(int64_t block) {
    if (tile_->partials == QueryTile::kNotSplit)
      return PartialSoftmax::at(room(softmax_floats_), job_.format, tile_->count);
    const int64_t before =
        (block - tile_->first_block()) * PartialSoftmax::floats_for(job_.format, tile_->count);
    return PartialSoftmax::at(shared_.partials + tile_->partials + before, job_.format,
                              tile_->count);
  }

  FloatRows query_rows() {
    return {room(2 * softmax_floats_ + block_floats_), job_.format.key_size, tile_->count};
  }
  float* room(int64_t offset) { return scratch_.mutable_data<float>() + offset; }

  struct Query {
    int64_t row;
    int64_t head;
    KeyRange keys;
  };

  SharedAttention& shared_;
  const PagedAttentionJob& job_;
  const int64_t group_;
  const int64_t softmax_floats_;
  const int64_t block_floats_;
  Tensor scratch_;  // the total, one block's softmax, that block's scratch, the queries
  const QueryTile* tile_ = nullptr;
  Query queries_[kQueriesInTile];
};

}  // namespace

void attend_pages(const PagedAttentionJob& job, PageStore& store) {
  const StepPages pages(job, store);
  store_prompts(job, pages);

  const AttentionTasks plan(job, available_threads());
  const int64_t threads =
      std::clamp<int64_t>(2 * plan.effort / kLeastParallelCost, 1,
                          std::min<int64_t>(available_threads(), std::ssize(plan.tasks)));
  Tensor partials(kFloat32, {plan.partial_floats});
  SharedAttention shared = {job,
                            pages,
                            plan,
                            partials.mutable_data<float>(),
                            std::vector<std::atomic<int64_t>>(plan.tiles.size()),
                            static_cast<size_t>(threads)};
  parallel_for(threads, kLeastParallelCost, [&](int64_t begin, int64_t end) {
    TileAttender attender(shared);
    for (int64_t task = begin; task < end; ++task) attender.work_from(task);
  });
}

}  // namespace troupe::core
