#include "generation/steps/step_engine.hpp"

#include <algorithm>

#include "base/rounding.hpp"
#include "base/stopwatch.hpp"
#include "generation/steps/pool_sizes.hpp"
#include "generation/steps/step_program.hpp"

namespace troupe::core {
namespace {

// A sequence whose reader is this far behind is paused.
constexpr int64_t kMostUnreadTokens = 8;
// Waking a reader takes a core from the kernels, for several percent of a small model's token. So
// tokens that come faster than this are handed over a few at a time.
constexpr std::chrono::milliseconds kBetweenWakings(10);
constexpr int64_t kMostHeldTokens = kMostUnreadTokens / 2;

}  // namespace

StepEngine::StepEngine(const GenerationPlan& plan, const LaunchOptions& options, bool speculates,
                       std::unique_ptr<Engine> draft)
    : steps_(std::get<GenerationPlan::InSteps>(plan.engine)),
      sizes_(plan.sizes),
      vocabulary_(plan.vocabulary.value()),
      speculates_(speculates),
      draft_(std::move(draft)),
      scheduler_({steps_.pools, steps_.regime_starts, sizes_.front().streams}),
      launcher_(plan.program, plan.planned_for(options)) {
  adopt(launcher_.prepare());
  driver_ = std::jthread([this](const std::stop_token& stop) { drive(stop); });
}

std::vector<int64_t> StepEngine::generate(const Completion& completion, int64_t end,
                                          RequestOptions options) {
  const RequestState state(options);
  Generation generation = {completion};
  if (draft_) generation.draft_length.emplace();

  Lock lock(mutex_);
  const int64_t first_owed = completion.scores_prompt ? 1 : std::ssize(completion.prompt);
  const SequenceId id =
      scheduler_.submit({completion.prompt, end, completion.stop_ids, first_owed});
  generations_[id] = &generation;
  wake();
  try {
    read(id, generation, state, lock);
  } catch (...) {
    if (!lock) lock.lock();
    if (generations_.contains(id)) end_generation(id, nullptr);
    wake();
    throw;
  }
  return std::move(generation.made);
}

void StepEngine::read(SequenceId id, Generation& generation, const RequestState& state,
                      Lock& lock) {
  const Completion& completion = generation.completion;
  for (;;) {
    generation.changed.wait_until(lock, state.options.stop, state.deadline, [&] {
      return !generation.unread.empty() || generation.has_ended;
    });
    if (generation.unread.empty() && generation.failure) std::rethrow_exception(generation.failure);
    if (generation.unread.empty() && generation.has_ended) return;
    if (generation.wanted_of_draft_model > 0) run_draft_model(id, generation, state, lock);

    const std::vector<Token> tokens = std::exchange(generation.unread, {});
    generation.being_read = std::ssize(tokens);
    lock.unlock();
    if (state.has_given_up()) throw state.why_it_gave_up();
    for (const Token& token : tokens) {
      if (token.position >= std::ssize(completion.prompt)) generation.made.push_back(token.id);
      if (completion.on_token) completion.on_token(token);
    }
    lock.lock();
    generation.being_read = 0;
    if (!generation.has_ended && scheduler_.find(id)->is_paused) {
      scheduler_.set_paused(id, false);
      wake();
    }
  }
}

// With the same seed, it draws the same token wherever the two models nearly agree.
void StepEngine::run_draft_model(SequenceId id, Generation& generation, const RequestState& state,
                                 Lock& lock) {
  const int64_t count = std::exchange(generation.wanted_of_draft_model, 0);
  if (generation.has_ended) return;
  Completion guessing = {scheduler_.find(id)->tokens, count, generation.completion.sampling};
  guessing.sampling.logprobs = Sampling::kNoLogprobs;
  const int64_t end = std::ssize(guessing.prompt) + count;
  lock.unlock();

  const Stopwatch watch;
  std::optional<std::vector<int64_t>> draft;
  try {
    if (end <= draft_->context())
      draft = draft_->generate(guessing, end, {state.deadline - Clock::now(), state.options.stop});
  } catch (const Error&) {
    draft.reset();  // The sequence goes on without guesses.
  }
  const double seconds = watch.seconds();

  lock.lock();
  if (generation.has_ended) return;
  if (draft) {
    generation.draft_length->note_drafting(count, seconds);
    draft->erase(std::ranges::find_if(*draft, [&](int64_t token) { return token >= vocabulary_; }),
                 draft->end());
    generation.drafted_by_model = std::ssize(*draft);
  } else {
    generation.draft_length.reset();
  }
  scheduler_.propose(id, draft.value_or(std::vector<int64_t>()));
  wake();
}

LaunchReport StepEngine::report() {
  LaunchReport report = launcher_.report();
  const Lock lock(mutex_);
  const Scheduler::Counts& counts = scheduler_.counts();
  report.counts = {{"steps", counts.steps},
                   {"computed_tokens", counts.computed_tokens},
                   {"cached_tokens", counts.cached_tokens},
                   {"drafted_tokens", counts.drafted_tokens},
                   {"accepted_tokens", counts.accepted_tokens},
                   {"sequences_set_aside", counts.set_aside},
                   {"pages_in_use", scheduler_.pages_in_use()}};
  return report;
}

void StepEngine::wake() {
  has_news_ = true;
  woken_.notify_one();
}

void StepEngine::drive(const std::stop_token& stop) {
  // Held while there is work, so that one which was replaced can finish its steps.
  std::shared_ptr<ReplicaSet> in_use;
  for (;;) {
    // Retiring a deployment waits for threads that may want the lock, so this outlasts that.
    std::shared_ptr<ReplicaSet> other;
    Lock lock(mutex_);
    if (!has_news_) wake_readers(std::nullopt);
    if (!woken_.wait(lock, stop, [&] { return has_news_; })) return;
    has_news_ = false;
    finish_steps();
    wake_readers(latest_duration_);
    if (generations_.empty() && !has_flights()) std::swap(in_use, other);
    if (generations_.empty()) continue;
    try {
      other = latest_deployment(in_use, lock);
      if (in_use && other != in_use && has_flights()) continue;
      std::swap(in_use, other);
      if (deployment_.owner_before(in_use) || in_use.owner_before(deployment_)) adopt(in_use);
      while (std::optional<Step> step = scheduler_.next_step())
        start(std::move(*step), *in_use, stop, lock);
    } catch (const std::exception&) {
      if (!lock) lock.lock();
      while (!generations_.empty())
        end_generation(generations_.begin()->first, std::current_exception());
      deployment_.reset();
      has_news_ = true;  // to let go of it
    }
  }
}

// A worker that is leaving, and that nothing can replace, serves for as long as it lasts.
std::shared_ptr<ReplicaSet> StepEngine::latest_deployment(std::shared_ptr<ReplicaSet>& in_use,
                                                          Lock& lock) {
  lock.unlock();
  if (in_use && in_use->broken()) in_use.reset();
  std::shared_ptr<ReplicaSet> latest;
  try {
    latest = launcher_.prepare();
  } catch (const Error&) {
    if (!in_use) throw;
    latest = in_use;
  }
  lock.lock();
  return latest;
}

bool StepEngine::has_flights() const {
  return std::ranges::any_of(flights_, [](const auto& flights) { return !flights.empty(); });
}

void StepEngine::adopt(const std::shared_ptr<ReplicaSet>& replicas) {
  // Placement has not counted the memory of this process.
  constexpr double kMostOfRoom = 1;
  const PoolSizes pools(steps_.pools, sizes_.front().streams);
  std::vector<std::vector<PageRoom>> rooms;
  size_t size = replicas->shapes_passed_over();
  for (size_t replica = 0; replica < replicas->size(); ++replica) {
    rooms.push_back(replicas->page_rooms(replica));
    while (size + 1 < sizes_.size() && !pools.fit(sizes_[size].context, rooms.back(), kMostOfRoom))
      ++size;
  }
  context_ = sizes_[size].context;

  std::vector<Scheduler::Replica> layout;
  layout.reserve(rooms.size());
  for (const std::vector<PageRoom>& own : rooms)
    layout.push_back(
        {pools.for_tokens(pools.tokens_to_hold(context_, own)), replicas->stages(layout.size())});
  scheduler_.deploy(layout);
  flights_.assign(layout.size(), {});
  costs_ = {};
  deployment_ = replicas;
  for (const auto& [id, generation] : std::map(generations_)) end_if_too_long(id);
}

void StepEngine::start(Step step, ReplicaSet& replicas, const std::stop_token& stop, Lock& lock) {
  const auto flight = std::make_shared<Flight>(Flight{std::move(step)});
  StepInputs inputs(steps_.pools.size());
  std::map<SequenceId, std::exception_ptr> failures;
  for (const Step::Part& part : flight->step.parts) {
    const Completion& completion = generations_.at(part.sequence)->completion;
    const std::span<const int64_t> tokens = scheduler_.find(part.sequence)->tokens;
    std::vector<uint32_t> allowed;
    try {
      allowed = allowed_tokens(part, completion, tokens);
    } catch (...) {
      failures[part.sequence] = std::current_exception();
    }
    inputs.add(part, completion, tokens, allowed);
  }
  for (const auto& [id, reason] : failures) end_generation(id, reason);

  if (flight->step.rows() > latest_rows_) wake_readers(std::nullopt);
  flights_[flight->step.replica].push_back(flight);
  flight->start = Clock::now();
  lock.unlock();
  replicas.submit(flight->step.replica, inputs.finish(), stop, [this, flight](Outcome outcome) {
    const Lock ended(mutex_);
    flight->duration = Clock::now() - flight->start;
    flight->outcome = std::move(outcome);
    wake();
  });
  lock.lock();
}

std::vector<uint32_t> StepEngine::allowed_tokens(const Step::Part& part,
                                                 const Completion& completion,
                                                 std::span<const int64_t> tokens) const {
  constexpr int64_t kBits = 32;
  if (!completion.allow_tokens || part.first_position + part.rows() < std::ssize(tokens)) return {};
  std::vector<uint32_t> allowed(divide_up(vocabulary_, kBits));
  completion.allow_tokens(tokens.subspan(completion.prompt.size()), allowed);
  return allowed;
}

// After a failure the deployment is broken, and its other steps are dropped with it.
void StepEngine::finish_steps() {
  for (std::deque<std::shared_ptr<Flight>>& flights : flights_) {
    while (!flights.empty() && flights.front()->outcome) {
      const std::shared_ptr<Flight> flight = std::move(flights.front());
      flights.pop_front();
      if (const auto* outputs = std::get_if<std::vector<Value>>(&*flight->outcome)) {
        hand_over(*flight, outputs->front().tensor());
      } else {
        note_failure(flight->step, std::get<Error>(*flight->outcome));
        flights.clear();
      }
    }
  }
}

void StepEngine::hand_over(const Flight& flight, const Tensor& results) {
  int64_t drafted = 0;
  int64_t kept = 0;
  for (const Step::Part& part : flight.step.parts) {
    drafted += part.drafted;
    kept += part.kept;
  }
  if (!results || results.type() != kFloat64 || results.rank() != 2 || results.dim(0) != kept ||
      results.dim(1) < kFirstLikeliest || results.dim(1) % 2 != 0)
    throw ClusterError("a worker's answer to a step does not have its {} tokens", kept);
  latest_rows_ = flight.step.rows();
  latest_duration_ = flight.duration;
  costs_.note(std::ssize(flight.step.parts), latest_rows_, drafted,
              std::chrono::duration<double>(flight.duration).count());

  std::vector<int64_t> sampled(kept);
  for (int64_t row = 0; row < kept; ++row)
    sampled[row] =
        static_cast<int64_t>(results.data<double>()[row * results.dim(1) + kSampledToken]);
  for (const Scheduler::Progress& progress : scheduler_.finish(flight.step, sampled)) {
    Generation& generation = *generations_.at(progress.sequence);
    const int64_t behind = std::ssize(generation.unread) + generation.being_read;
    generation.losses = 0;
    try {
      for (int64_t i = 0; i < progress.count; ++i) {
        generation.unread.push_back(Token::in(results, progress.first_row + i,
                                              progress.first_position + i,
                                              generation.completion.sampling));
        generation.unread.back().cached_tokens = progress.cached_tokens;
      }
    } catch (const Error&) {
      generation.failure = std::current_exception();
    }
    if (progress.has_ended) {
      end_generation(progress.sequence, generation.failure);
    } else if (!end_if_too_long(progress.sequence)) {
      if (behind >= kMostUnreadTokens) scheduler_.set_paused(progress.sequence, true);
      speculate(progress.sequence, progress.count, behind == 0);
    }
  }
}

// Wakes those whose tokens cannot wait for the next chance, if that is known.
void StepEngine::wake_readers(std::optional<Clock::duration> until_next_chance) {
  const Clock::time_point now = Clock::now();
  for (const auto& [id, generation] : generations_) {
    const bool can_wait = until_next_chance && !generation->draft_length &&
                          std::ssize(generation->unread) < kMostHeldTokens &&
                          now + *until_next_chance < generation->last_woken + kBetweenWakings;
    if (generation->unread.empty() || can_wait) continue;
    generation->last_woken = now;
    generation->changed.notify_one();
  }
}

// The limit keeps a sequence that kills its workers from taking all of them.
void StepEngine::note_failure(const Step& step, const Error& error) {
  for (const Step::Part& part : step.parts) {
    const auto found = generations_.find(part.sequence);
    if (found == generations_.end()) continue;
    if (error.kind() != ErrorKind::kCluster || ++found->second->losses == Supervisor::kMostAttempts)
      end_generation(part.sequence, std::make_exception_ptr(error));
  }
}

// A mask depends on the token before, so it leaves nothing to guess.
void StepEngine::speculate(SequenceId id, int64_t just_made, bool is_caller_idle) {
  Generation& generation = *generations_.at(id);
  const TokenSequence& sequence = *scheduler_.find(id);
  if (!speculates_ || generation.completion.allow_tokens ||
      sequence.next_owed <= sequence.prompt_length)
    return;
  if (const int64_t drafted = std::exchange(generation.drafted_by_model, 0); drafted > 0)
    generation.draft_length->note_checking(drafted, just_made - 1);

  std::vector<int64_t> draft =
      generation.ngrams.guess(sequence.tokens, sequence.prompt_length, costs_.least_chance());
  if (draft.empty() && generation.draft_length && is_caller_idle)
    generation.wanted_of_draft_model = generation.draft_length->choose(costs_);
  scheduler_.propose(id, std::move(draft));
  if (generation.wanted_of_draft_model > 0) scheduler_.await_draft(id);
}

// Only after a worker was lost can the context be less than a sequence was promised.
bool StepEngine::end_if_too_long(SequenceId id) {
  if (scheduler_.find(id)->length() <= context_) return false;
  end_generation(id,
                 std::make_exception_ptr(LimitError(
                     "the workers that are left have room for only {} tokens", context_.load())));
  return true;
}

void StepEngine::end_generation(SequenceId id, std::exception_ptr reason) {
  scheduler_.cancel(id);
  Generation& generation = *generations_.extract(id).mapped();
  generation.has_ended = true;
  generation.failure = std::move(reason);
  generation.changed.notify_one();
}

}  // namespace troupe::core
