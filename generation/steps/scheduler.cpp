#include "generation/steps/scheduler.hpp"

#include <algorithm>
#include <ranges>

#include "generation/steps/row_budget.hpp"

namespace troupe::core {

void Scheduler::deploy(const std::vector<Replica>& replicas) {
  for (auto& [id, sequence] : sequences_) {
    sequence.pages.reset();
    sequence.next_asked = sequence.next_owed;
    sequence.steps_in_flight = 0;
  }
  replicas_.clear();
  for (const Replica& replica : replicas) {
    ReplicaState& state = replicas_.emplace_back(ReplicaState{.stages = replica.stages});
    for (size_t pool = 0; pool < rules_.pools.size(); ++pool)
      state.pools.emplace_back(rules_.pools[pool], replica.pools[pool]);
  }
}

SequenceId Scheduler::submit(TokenSequence sequence) {
  sequence.regime = regime_of(sequence.length());
  sequences_.emplace(++last_id_, std::move(sequence));
  return last_id_;
}

// The row of the last guess decides one more token, which must fit too.
void Scheduler::propose(SequenceId id, std::vector<int64_t> draft) {
  TokenSequence& sequence = sequences_.at(id);
  int64_t most = std::min(sequence.end - sequence.length(), kMostRows) - 1;
  if (sequence.regime < std::ssize(rules_.regime_starts))
    most = std::min(most, rules_.regime_starts[sequence.regime] - sequence.length() - 1);
  draft.resize(std::clamp<int64_t>(most, 0, std::ssize(draft)));
  sequence.draft = std::move(draft);
  sequence.awaits_draft = false;
}

std::optional<Step> Scheduler::next_step() {
  if (replicas_.empty()) return std::nullopt;
  const Running running = take_turns();
  for (size_t replica = 0; replica < replicas_.size(); ++replica) {
    if (replicas_[replica].steps_in_flight == replicas_[replica].stages) continue;
    if (std::optional<Step> step = make_step(replica, running)) return step;
  }
  return std::nullopt;
}

// Gives those that have a turn and pages. Nobody is admitted before an older one.
Scheduler::Running Scheduler::take_turns() {
  Running running;
  std::vector<std::pair<SequenceId, TokenSequence*>> waiting;
  int64_t turns = rules_.most_running;
  for (auto& [id, sequence] : sequences_) {
    if (sequence.is_paused) continue;
    if (turns-- == 0) break;
    if (sequence.pages)
      running.emplace(id, &sequence);
    else
      waiting.emplace_back(id, &sequence);
  }
  for (const auto& [id, sequence] : waiting) {
    if (sequence->steps_in_flight > 0) break;
    running.emplace(id, sequence);
    if (admit(*sequence, running)) continue;
    running.erase(id);
    break;
  }
  return running;
}

bool Scheduler::admit(TokenSequence& sequence, const Running& running) {
  sequence.replica = best_replica(sequence, running);
  sequence.pages = std::make_unique<SequencePages>(replicas_[sequence.replica].pools);
  sequence.pages->adopt_cached(sequence.reusable_hashes());
  while (!has_room_for_prompts(sequence.replica, running)) {
    if (set_one_aside(sequence.replica, running, last_id_)) continue;
    sequence.pages.reset();
    return false;
  }
  return true;
}

// It goes where its prefix is, unless many more sequences run there.
size_t Scheduler::best_replica(TokenSequence& sequence, const Running& running) {
  constexpr int64_t kTokensWorthANeighbour = 256;
  if (replicas_.size() == 1) return 0;
  std::vector<int64_t> merits;
  merits.reserve(replicas_.size());
  for (ReplicaState& replica : replicas_)
    merits.push_back(SequencePages(replica.pools).cached_tokens(sequence.reusable_hashes()));
  for (const auto& [id, other] : running)
    if (other->pages) merits[other->replica] -= kTokensWorthANeighbour;
  return std::ranges::max_element(merits) - merits.begin();
}

// Otherwise a prompt would be begun only to be set aside.
bool Scheduler::has_room_for_prompts(size_t replica, const Running& running) const {
  const std::vector<PagePool>& pools = replicas_[replica].pools;
  for (size_t pool = 0; pool < pools.size(); ++pool) {
    const int64_t window = pools[pool].kind().window;
    int64_t missing = 0;
    for (const auto& [id, sequence] : running) {
      if (!sequence->pages || sequence->replica != replica) continue;
      const int64_t end =
          window == 0 ? sequence->length()
                      : std::min(sequence->length(), sequence->pages->computed() + kMostRows);
      missing += std::max<int64_t>(sequence->pages->missing(pool, end), 0);
    }
    if (missing > pools[pool].available()) return false;
  }
  return true;
}

// Those that have no turn go first, and then the youngest.
bool Scheduler::set_one_aside(size_t replica, const Running& running, SequenceId younger_than) {
  for (const bool may_be_running : {false, true}) {
    for (auto& [id, sequence] : std::views::reverse(sequences_)) {
      if (!sequence.pages || sequence.replica != replica) continue;
      if (running.contains(id) && (!may_be_running || id <= younger_than)) continue;
      sequence.pages.reset();
      ++counts_.set_aside;
      return true;
    }
  }
  return false;
}

std::optional<Step> Scheduler::make_step(size_t replica, const Running& running) {
  ReplicaState& state = replicas_[replica];
  Running here;
  for (const auto& [id, sequence] : running) {
    if (!sequence->pages || sequence->replica != replica) continue;
    here.emplace(id, sequence);
    if (sequence->is_ready()) sequence->pages->adopt_cached(sequence->reusable_hashes());
  }
  const StepShape shape = {
      .stages = state.stages,
      .puts_short_prompts_first = state.steps_made % 2 == 1,
      .stops_at_last_page = std::ranges::any_of(rules_.pools, &PoolKind::is_recurrent)};

  // If all that were given rows lack pages, the older ones that hold those get the rows.
  Step step = {replica};
  while (step.parts.empty()) {
    const std::map<SequenceId, int64_t> shares = share_rows(here, shape);
    if (shares.empty()) return std::nullopt;
    for (const auto& [id, rows] : shares) {
      TokenSequence& sequence = *here.extract(id).mapped();
      if (!sequence.pages) continue;
      const int64_t end = sequence.pages->computed() + rows;
      while (!sequence.pages->can_extend(end, false) && set_one_aside(replica, running, id))
        continue;
      if (sequence.pages->can_extend(end, false))
        step.parts.push_back(make_part(id, sequence, rows));
    }
    std::erase_if(here, [](const auto& entry) { return !entry.second->pages; });
  }

  // Only now, since within one step nothing may read or overwrite what another sequence writes.
  for (const Step::Part& part : step.parts) {
    TokenSequence& sequence = sequences_.at(part.sequence);
    const int64_t end = part.first_position + part.rows();
    if (part.drafted == 0)
      sequence.pages->settle(end, sequence.hashes_up_to(end), sequence.prompt_length);
  }
  ++state.steps_in_flight;
  ++state.steps_made;
  ++counts_.steps;
  return step;
}

Step::Part Scheduler::make_part(SequenceId id, TokenSequence& sequence, int64_t rows) {
  const int64_t first = sequence.pages->computed();
  std::vector<int64_t> draft = std::exchange(sequence.draft, {});
  // A guess is not worth anybody's pages.
  if (sequence.uncomputed() > 1 ||
      !sequence.pages->can_extend(first + rows + std::ssize(draft), true))
    draft.clear();

  Step::Part part = {.sequence = id,
                     .first_position = first,
                     .tokens = {&sequence.tokens[first], &sequence.tokens[first] + rows},
                     .drafted = std::ssize(draft),
                     .regime = sequence.regime};
  part.tokens.insert(part.tokens.end(), draft.begin(), draft.end());
  const int64_t end = first + part.rows();
  part.kept = std::max<int64_t>(end + 1 - sequence.next_asked, 0);
  part.pages = sequence.pages->extend(end, !draft.empty());

  sequence.next_asked += part.kept;
  // What it finds of its own work, after it was set aside, is no gain.
  const int64_t skipped = std::max<int64_t>(first - sequence.furthest, 0);
  sequence.furthest =
      std::max(sequence.furthest, sequence.next_asked > sequence.length() ? sequence.end : end);
  sequence.cached_tokens += skipped;
  counts_.cached_tokens += skipped;
  ++sequence.steps_in_flight;
  counts_.computed_tokens += part.rows();
  counts_.drafted_tokens += part.drafted;
  return part;
}

std::vector<Scheduler::Progress> Scheduler::finish(const Step& step,
                                                   std::span<const int64_t> sampled) {
  --replicas_[step.replica].steps_in_flight;
  std::vector<Progress> all;
  int64_t row = 0;
  for (const Step::Part& part : step.parts) {
    const int64_t first_row = std::exchange(row, row + part.kept);
    const auto found = sequences_.find(part.sequence);
    if (found == sequences_.end()) continue;
    --found->second.steps_in_flight;
    if (part.kept == 0) continue;
    Progress& progress =
        all.emplace_back(take_tokens(part, found->second, sampled.subspan(first_row, part.kept)));
    progress.first_row = first_row;
    if (progress.has_ended) sequences_.erase(found);
  }
  return all;
}

// A row counts only if all guesses before it were right.
Scheduler::Progress Scheduler::take_tokens(const Step::Part& part, TokenSequence& sequence,
                                           std::span<const int64_t> sampled) {
  Progress progress = {.sequence = part.sequence,
                       .first_position = sequence.next_owed,
                       .cached_tokens = sequence.cached_tokens};
  for (const int64_t token : sampled) {
    const int64_t position = sequence.next_owed++;
    const bool is_new = position == sequence.length();
    ++progress.count;
    if (is_new && token >= 0) sequence.tokens.push_back(token);
    progress.has_ended = token < 0 || position + 1 == sequence.end ||
                         (is_new && std::ranges::count(sequence.stop_ids, token) > 0);
    const int64_t guess = position - part.first_position;
    if (progress.has_ended || (is_new && (guess == part.rows() || part.tokens[guess] != token)))
      break;
    counts_.accepted_tokens += static_cast<int>(is_new);
  }

  if (part.drafted > 0) {
    const int64_t end = sequence.next_owed - 1;
    sequence.next_asked = sequence.next_owed;
    if (sequence.pages)
      sequence.pages->settle(end, sequence.hashes_up_to(end), sequence.prompt_length);
  }
  if (const int64_t regime = regime_of(sequence.length()); regime != sequence.regime) {
    sequence.regime = regime;
    sequence.hashes.clear();
    sequence.pages.reset();
  }
  return progress;
}

int64_t Scheduler::regime_of(int64_t length) const {
  return std::ranges::upper_bound(rules_.regime_starts, length) - rules_.regime_starts.begin();
}

const TokenSequence* Scheduler::find(SequenceId id) const {
  const auto found = sequences_.find(id);
  return found == sequences_.end() ? nullptr : &found->second;
}

int64_t Scheduler::pages_in_use() const {
  int64_t count = 0;
  for (const ReplicaState& replica : replicas_)
    for (const PagePool& pool : replica.pools) count += pool.held();
  return count;
}

}  // namespace troupe::core
