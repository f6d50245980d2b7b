#include "generation/steps/scheduler.hpp"

#include <numeric>

#include <gtest/gtest.h>

#include "generation/steps/speculation.hpp"
#include "graph/page_table.hpp"

namespace troupe::core {
namespace {

std::vector<int64_t> counting_from(int64_t first, int64_t count) {
  std::vector<int64_t> tokens(count);
  std::iota(tokens.begin(), tokens.end(), first);
  return tokens;
}

// Every token that it samples is 0.
class Scheduling : public testing::Test {
 protected:
  void deploy(const PoolKind& kind, PagePool::Size size, int64_t stages = 1, size_t replicas = 1) {
    scheduler_.emplace(Scheduler::Rules{{kind}, {}, 16});
    scheduler_->deploy(std::vector(replicas, Scheduler::Replica{{size}, stages}));
  }
  SequenceId submit(const std::vector<int64_t>& prompt, int64_t new_tokens) {
    return scheduler_->submit({prompt, std::ssize(prompt) + new_tokens, {}, std::ssize(prompt)});
  }
  void finish(const Step& step) {
    int64_t kept = 0;
    for (const Step::Part& part : step.parts) kept += part.kept;
    scheduler_->finish(step, std::vector<int64_t>(kept));
  }
  Step take_step() {
    const Step step = scheduler_->next_step().value();
    finish(step);
    return step;
  }
  // Gives the tokens that were computed for it.
  int64_t run_alone(const std::vector<int64_t>& prompt, int64_t new_tokens = 1) {
    const int64_t before = scheduler_->counts().computed_tokens;
    for (const SequenceId id = submit(prompt, new_tokens); scheduler_->find(id) != nullptr;)
      take_step();
    return scheduler_->counts().computed_tokens - before;
  }

  std::optional<Scheduler> scheduler_;
};

TEST_F(Scheduling, ASecondTurnComputesAtMostAPageMoreThanWhatIsNew) {
  for (const PoolKind kind :
       {PoolKind(), PoolKind{.window = 100}, PoolKind{.is_recurrent = true}}) {
    deploy(kind, {200, 200});
    std::vector<int64_t> turns = counting_from(1, 990);
    run_alone(turns, 10);
    turns.resize(1000);
    turns.resize(1020, 7);
    EXPECT_LE(run_alone(turns), 20 + kPageTokens);
  }
}

TEST_F(Scheduling, ThoseThatArriveTogetherComputeTheirCommonStartOnce) {
  deploy({}, {400, 400});
  for (int64_t user = 0; user < 8; ++user) {
    std::vector<int64_t> prompt = counting_from(0, 1024);
    prompt.push_back(user);
    submit(prompt, 1);
  }
  while (const std::optional<Step> step = scheduler_->next_step()) finish(*step);
  EXPECT_EQ(scheduler_->counts().computed_tokens, 1024 + 8);
}

TEST_F(Scheduling, EvictsTheLeastRecentlyUsed) {
  deploy({}, {7, 7});
  const std::vector<int64_t> prompts[] = {counting_from(100, 33), counting_from(200, 33),
                                          counting_from(300, 33), counting_from(400, 33)};
  for (const int index : {0, 1, 2, 0, 3}) run_alone(prompts[index]);
  EXPECT_EQ(run_alone(prompts[0]), 1);
  EXPECT_EQ(run_alone(prompts[2]), 1);
  EXPECT_EQ(run_alone(prompts[1]), 33);
}

TEST_F(Scheduling, ALargePoolIsNotFilledWithWhatNobodyHolds) {
  deploy({}, {100'000, 20});
  int32_t highest = 0;
  for (int64_t user = 0; user < 100; ++user) {
    submit(counting_from(user, 64), 1);
    highest = std::max(highest, std::ranges::max(take_step().parts[0].pages[0]));
  }
  EXPECT_LT(highest, 20 + 4);
}

TEST_F(Scheduling, AWindowFreesWhatItHasPassed) {
  deploy({.window = 32}, {1000, 1000});
  submit(counting_from(0, 2000), 100);
  while (const std::optional<Step> step = scheduler_->next_step()) {
    EXPECT_LE(scheduler_->pages_in_use(), 3);
    finish(*step);
  }
}

TEST_F(Scheduling, ALongPromptStallsNeitherARunningSequenceNorAShortPrompt) {
  deploy({}, {1000, 1000});
  const SequenceId running = submit({1}, 1000);
  const SequenceId slow = submit(counting_from(0, 2000), 1);
  const SequenceId quick = submit(counting_from(5, 100), 1);
  for (int steps = 0; scheduler_->find(slow) != nullptr; ++steps) {
    const Step step = take_step();
    EXPECT_EQ(step.parts[0].sequence, running);
    EXPECT_LE(step.parts.back().rows(), 2000 / 15);
    EXPECT_TRUE(steps == 0 || scheduler_->find(quick) == nullptr);
  }
}

TEST_F(Scheduling, EveryStageOfAPipelineHasAStep) {
  deploy({}, {1000, 1000}, 3);
  const SequenceId prompt = submit(counting_from(0, 2000), 1);
  std::vector<Step> steps;
  while (std::optional<Step> step = scheduler_->next_step()) steps.push_back(*step);
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[2].parts[0].first_position, 2 * steps[0].parts[0].rows());

  scheduler_->cancel(prompt);
  EXPECT_EQ(scheduler_->pages_in_use(), 0);
  for (const Step& step : steps) finish(step);
  for (int user = 0; user < 6; ++user) submit({user}, 10);
  for (int stage = 0; stage < 3; ++stage)
    EXPECT_EQ(scheduler_->next_step().value().parts.size(), 2);
}

TEST_F(Scheduling, ASequenceGoesWhereItsPrefixIsAndElseWhereThereIsLeastToDo) {
  deploy({}, {1000, 1000}, 1, 2);
  const SequenceId first = submit({1}, 1000);
  const SequenceId second = submit(counting_from(0, 200), 1);
  EXPECT_EQ(take_step().replica, 0);
  scheduler_->cancel(first);
  EXPECT_EQ(scheduler_->find(second)->replica, 1);
  take_step();
  EXPECT_EQ(run_alone(counting_from(0, 200)), 200 % kPageTokens);
}

TEST(NgramDrafter, GuessesFurtherTheLongerATextHasBeenCopied) {
  std::vector<int64_t> tokens = counting_from(0, 100);
  NgramDrafter drafter;
  const auto guess_after = [&](const std::vector<int64_t>& more, double least_chance) {
    tokens.insert(tokens.end(), more.begin(), more.end());
    return drafter.guess(tokens, 100, least_chance);
  };
  EXPECT_EQ(guess_after({500, 10}, 0.1), counting_from(0, 0));
  EXPECT_EQ(guess_after({11}, 0.2), counting_from(12, 1));
  EXPECT_EQ(guess_after(counting_from(12, 50), 0.2), counting_from(62, kMostDraftedTokens));
  EXPECT_EQ(guess_after({62}, 1), counting_from(0, 0)) << "rows cost too much";
}

TEST(NgramDrafter, GivesUpWhereItsGuessesAreWrong) {
  std::vector<int64_t> tokens;
  for (int64_t i = 0; i < 30; ++i) tokens.insert(tokens.end(), {1, 2, 100 + i});
  tokens.insert(tokens.end(), {1, 2});
  EXPECT_EQ(NgramDrafter().guess(tokens, std::ssize(tokens), 0.2).size(), 1);
  EXPECT_EQ(NgramDrafter().guess(tokens, 0, 0.2).size(), 0);
}

TEST(DraftLength, FollowsWhatAGuessCostsAndGains) {
  const struct {
    std::string_view why;
    double draft_seconds;
    int64_t accepted_of_four;
    int64_t sequences;
    bool drafts;
  } cases[] = {
      {"cheap and right", 0.001, 4, 1, true},
      {"as slow as the model", 0.1, 4, 1, false},
      {"always wrong", 0.01, 0, 1, false},
      {"the batch has no spare time", 0.001, 4, 50, false},
  };
  for (const auto& c : cases) {
    StepCosts costs;
    costs.note(1, 256, 0, 0.512);
    costs.note(c.sequences, c.sequences, 0, 0.1);
    DraftLength length;
    for (int round = 0; round < 30; ++round) {
      length.note_drafting(4, 4 * c.draft_seconds);
      length.note_checking(4, c.accepted_of_four);
    }
    EXPECT_EQ(length.choose(costs) > 0, c.drafts) << c.why;
  }
}

}  // namespace
}  // namespace troupe::core
