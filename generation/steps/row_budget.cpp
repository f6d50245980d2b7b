#include "generation/steps/row_budget.hpp"

#include <algorithm>

#include "base/rounding.hpp"
#include "generation/steps/scheduler.hpp"
#include "graph/page_table.hpp"

namespace troupe::core {
namespace {

// With fewer, fetching the weights takes longer than multiplying by them.
constexpr int64_t kFewestPromptRows = 48;
// Between two tokens of a running sequence, in all steps in flight together.
constexpr int64_t kPromptRowsBetweenTokens = 128;
// A pipeline stands partly idle for one chunk of each stage but the first, out of this many.
constexpr int64_t kChunksForEachStage = 16;
// Each takes a row of logits.
constexpr int64_t kMostScoredRows = 64;

using Entry = std::pair<SequenceId, const TokenSequence*>;

// It ends with a page where it can, since cached pages are adopted only from there.
int64_t chunk_of(const TokenSequence& sequence, int64_t most, const StepShape& shape) {
  const int64_t first = sequence.pages->computed();
  const int64_t end =
      std::min({sequence.length(), first + most, sequence.next_asked + kMostScoredRows});
  const int64_t page_end = end / kPageTokens * kPageTokens;
  const bool finishes = end == sequence.length() && !shape.stops_at_last_page;
  return (finishes || page_end <= first ? end : page_end) - first;
}

}  // namespace

int64_t rows_for_prompts(int64_t tokens, int64_t decoding, int64_t stages) {
  int64_t rows = Scheduler::kMostRows;
  if (stages > 1) rows = std::min(rows, tokens / (kChunksForEachStage * (stages - 1)));
  if (decoding > 0) rows = std::min(rows, kPromptRowsBetweenTokens / stages);
  return std::max(rows, kFewestPromptRows);
}

std::map<SequenceId, int64_t> share_rows(const std::map<SequenceId, TokenSequence*>& running,
                                         const StepShape& shape) {
  std::vector<Entry> prompts;
  std::vector<SequenceId> ready;
  int64_t decoding = 0;
  for (const auto& [id, sequence] : running) {
    if (sequence->uncomputed() <= 1) ++decoding;
    if (!sequence->is_ready()) continue;
    if (sequence->uncomputed() == 1)
      ready.push_back(id);
    else
      prompts.emplace_back(id, sequence);
  }

  // Each stage of a pipeline has its share of the sequences to work on.
  std::map<SequenceId, int64_t> rows;
  ready.resize(std::min(std::ssize(ready), divide_up(decoding, shape.stages)));
  for (const SequenceId id : ready) rows[id] = 1;

  if (shape.puts_short_prompts_first)
    std::ranges::stable_sort(prompts, {},
                             [](const Entry& each) { return each.second->uncomputed(); });
  int64_t tokens = 0;
  for (const auto& [id, sequence] : prompts) tokens += sequence->length() - sequence->cached_tokens;
  int64_t left = rows_for_prompts(tokens, decoding, shape.stages);
  for (const auto& [id, sequence] : prompts) {
    if (left < std::min(sequence->uncomputed(), kPageTokens)) break;
    left -= rows[id] = chunk_of(*sequence, left, shape);
  }
  return rows;
}

}  // namespace troupe::core
