// Drives the scheduler through seeded events, against workers that can tell a wrong page.

#include <deque>
#include <random>

#include <gtest/gtest.h>

#include "generation/steps/pool_sizes.hpp"
#include "tests/generation/toy_decoder.hpp"

namespace troupe::core {
namespace {

class SchedulerSimulation {
 public:
  static constexpr int64_t kContext = 400;
  static constexpr int kArrivals = 30;

  SchedulerSimulation(uint64_t seed, const std::vector<PoolKind>& pools)
      : random_(seed),
        rules_{pools, one_in(3) ? std::vector<int64_t>{70, 200} : std::vector<int64_t>(),
               1 + below(10)},
        scheduler_(rules_) {
    deploy();
  }

  // Newcomers keep arriving for as long as any of the first is there, so those must not starve.
  Scheduler::Counts run() {
    constexpr int kMostEvents = 100'000;
    for (int event = 0;
         arrivals_ < kArrivals || (!users_.empty() && users_.begin()->first <= kArrivals);
         ++event) {
      if (event == kMostEvents || testing::Test::HasFailure()) {
        ADD_FAILURE() << "sequence " << users_.begin()->first << " has not ended";
        return {};
      }
      happen();
      while (std::optional<Step> step = scheduler_.next_step()) start(std::move(*step));
      expect_work_unless_all_wait();
    }
    for (const auto& [id, user] : users_) scheduler_.cancel(id);
    EXPECT_EQ(scheduler_.pages_in_use(), 0);
    return scheduler_.counts();
  }

 private:
  struct User {
    std::vector<int64_t> tokens;  // as it would get them alone, after its prompt
    std::vector<int64_t> owed;    // by position
    int64_t next;
    bool is_waiting = false;  // paused, or for a draft
  };
  struct Worker {
    Scheduler::Replica layout;
    ToyDecoder decoder;
    std::deque<Step> steps;
  };

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool one_in(int64_t times) { return below(times) == 0; }
  int64_t regime_of(int64_t length) const {
    return std::ranges::count_if(rules_.regime_starts,
                                 [&](int64_t start) { return start <= length; });
  }

  void deploy() {
    workers_.clear();
    std::vector<Scheduler::Replica> layout;
    for (int64_t count = 1 + below(2); count > 0; --count) {
      const int64_t tokens = kContext * (one_in(2) ? 1 : 1 + below(6));
      layout.push_back(
          {PoolSizes(rules_.pools, rules_.most_running).for_tokens(tokens), 1 + below(3)});
      workers_.push_back({layout.back(), ToyDecoder(rules_.pools)});
    }
    scheduler_.deploy(layout);
  }

  void happen() {
    if (users_.size() < 12 && one_in(8)) arrive();
    if (arrivals_ < kArrivals && one_in(300)) deploy();
    Worker& worker = workers_[below(std::ssize(workers_))];
    if (!worker.steps.empty() && !one_in(4)) finish(worker);
    if (users_.empty()) return;

    const auto chosen = std::next(users_.begin(), below(std::ssize(users_)));
    auto& [id, user] = *chosen;
    if (user.is_waiting) {
      scheduler_.set_paused(id, user.is_waiting = false);
      if (scheduler_.find(id)->awaits_draft) scheduler_.propose(id, guesses_for(user));
    } else if (one_in(20)) {
      scheduler_.set_paused(id, user.is_waiting = true);
    } else if (one_in(300)) {
      scheduler_.cancel(id);
      users_.erase(chosen);
    }
  }

  // Many are a later turn of an earlier one, or begin as it does.
  void arrive() {
    std::vector<int64_t> prompt;
    if (!history_.empty() && !one_in(3)) prompt = history_[below(std::ssize(history_))];
    if (one_in(2) || std::ssize(prompt) > kContext / 2)
      prompt.resize(below(std::ssize(prompt) + 1));
    for (int64_t more = 1 + below(one_in(5) ? 300 : 30); more > 0; --more)
      prompt.push_back(below(ToyDecoder::kVocabulary));
    prompt.resize(std::min(std::ssize(prompt), kContext - 1));

    const int64_t length = std::ssize(prompt);
    const int64_t end = std::min(length + 1 + below(60), kContext);
    const std::vector<int64_t> stop_ids(one_in(6) ? 1 : 0);
    const ToyDecoder alone(rules_.pools);
    User user = {prompt, {0}, one_in(6) ? 1 : length};
    std::ranges::copy(alone.afresh(prompt, regime_of(length)), std::back_inserter(user.owed));
    for (user.tokens.push_back(user.owed.back());
         std::ssize(user.tokens) < end && std::ranges::count(stop_ids, user.tokens.back()) == 0;
         user.tokens.push_back(user.owed.back()))
      user.owed.push_back(alone.afresh(user.tokens, regime_of(std::ssize(user.tokens))).back());

    history_.push_back(user.tokens);
    users_.emplace(scheduler_.submit({prompt, end, stop_ids, user.next}), user);
    ++arrivals_;
  }

  std::vector<int64_t> guesses_for(const User& user) {
    std::vector<int64_t> draft(below(20));
    for (size_t i = 0; i < draft.size(); ++i)
      if (user.next + i < user.tokens.size() && !one_in(8)) draft[i] = user.tokens[user.next + i];
    return draft;
  }

  void start(Step step) {
    Worker& worker = workers_.at(step.replica);
    EXPECT_LT(std::ssize(worker.steps), worker.layout.stages);
    EXPECT_LE(std::ssize(step.parts), rules_.most_running);
    for (const Step::Part& part : step.parts) {
      EXPECT_FALSE(users_.at(part.sequence).is_waiting);
      for (size_t pool = 0; pool < part.pages.size(); ++pool)
        EXPECT_LT(std::ranges::max(part.pages[pool]), worker.layout.pools[pool].pages);
    }
    worker.steps.push_back(std::move(step));
  }

  void finish(Worker& worker) {
    const Step step = std::move(worker.steps.front());
    worker.steps.pop_front();
    const std::vector<int64_t> sampled = worker.decoder.run(step);
    for (const Scheduler::Progress& progress : scheduler_.finish(step, sampled)) {
      User& user = users_.at(progress.sequence);
      ASSERT_EQ(progress.first_position, user.next);
      for (int64_t i = 0; i < progress.count; ++i)
        ASSERT_EQ(sampled.at(progress.first_row + i), user.owed.at(user.next++))
            << progress.sequence;
      ASSERT_EQ(progress.has_ended, user.next == std::ssize(user.owed));
      if (progress.has_ended)
        users_.erase(progress.sequence);
      else if (user.next > scheduler_.find(progress.sequence)->prompt_length)
        speculate(progress.sequence, user);
    }
  }

  void speculate(SequenceId id, User& user) {
    if (one_in(4)) {
      scheduler_.propose(id, guesses_for(user));
    } else if (one_in(20)) {
      scheduler_.await_draft(id);
      user.is_waiting = true;
    }
  }

  void expect_work_unless_all_wait() const {
    const bool is_idle =
        std::ranges::all_of(workers_, [](const Worker& each) { return each.steps.empty(); });
    const bool any_waits =
        std::ranges::any_of(users_, [](const auto& each) { return each.second.is_waiting; });
    EXPECT_TRUE(!is_idle || any_waits || users_.empty()) << "nothing runs";
  }

  std::mt19937_64 random_;
  Scheduler::Rules rules_;
  Scheduler scheduler_;
  std::vector<Worker> workers_;
  std::map<SequenceId, User> users_;
  std::vector<std::vector<int64_t>> history_;
  int arrivals_ = 0;
};

TEST(SchedulerSimulation, GivesEachSequenceItsOwnTokensAndLeaksNoPage) {
  constexpr uint64_t kSeeds = 25;
  const struct {
    std::string_view why;
    std::vector<PoolKind> pools;
  } cases[] = {
      {"attention", {{}}},
      {"a window", {{.window = 40}}},
      {"some layers have windows", {{.window = 1}, {}, {.window = 17}}},
      {"some layers are recurrent", {{.is_recurrent = true}, {}}},
      {"no layer sees all", {{.window = 32}, {.is_recurrent = true}}},
  };
  for (const auto& [why, pools] : cases) {
    Scheduler::Counts all;
    for (uint64_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << why << ", seed " << seed);
      const Scheduler::Counts counts = SchedulerSimulation(seed, pools).run();
      all.cached_tokens += counts.cached_tokens;
      all.accepted_tokens += counts.accepted_tokens;
      all.set_aside += counts.set_aside;
    }
    EXPECT_GT(std::min({all.cached_tokens, all.accepted_tokens, all.set_aside}), 0) << why;
  }
}

}  // namespace
}  // namespace troupe::core
