#pragma once

#include <map>

#include "generation/steps/step.hpp"

namespace troupe::core {

// Owns the sequences and the pages, and decides what each step computes. It is a plain state
// machine, with no thread, clock or socket.
//
// Older sequences come first. When pages run out, younger ones are set aside and computed again
// later, so the oldest always goes on and none starves.
class Scheduler {
 public:
  struct Rules {
    std::vector<PoolKind> pools;
    std::vector<int64_t> regime_starts;
    int64_t most_running = 1;
  };
  // Its pools must hold any one sequence.
  struct Replica {
    std::vector<PagePool::Size> pools;
    int64_t stages = 1;  // and so, steps in flight
  };
  // What a step has decided for one sequence.
  struct Progress {
    SequenceId sequence;
    int64_t first_row;  // among the step's kept rows
    int64_t first_position;
    int64_t count;
    int64_t cached_tokens;
    bool has_ended;  // then it is gone
  };
  struct Counts {
    int64_t steps = 0;
    int64_t computed_tokens = 0;
    int64_t cached_tokens = 0;
    int64_t drafted_tokens = 0;
    int64_t accepted_tokens = 0;  // of those drafted
    int64_t set_aside = 0;
  };

  // A sequence has no more rows than this in a step.
  static constexpr int64_t kMostRows = 256;

  explicit Scheduler(Rules rules) : rules_(std::move(rules)) {}

  // For a new deployment, whose pools are empty. The steps in flight will never finish.
  void deploy(const std::vector<Replica>& replicas);

  SequenceId submit(TokenSequence sequence);
  void cancel(SequenceId id) { sequences_.erase(id); }
  // While it is paused, another may have its turn and its pages.
  void set_paused(SequenceId id, bool is_paused) { sequences_.at(id).is_paused = is_paused; }
  // After the first, the sequence is in no step until the second.
  void await_draft(SequenceId id) { sequences_.at(id).awaits_draft = true; }
  void propose(SequenceId id, std::vector<int64_t> draft);

  // Nothing until another event comes.
  std::optional<Step> next_step();
  // A replica's steps finish in their order. `sampled` has a token or a SampleFailure for each kept
  // row.
  std::vector<Progress> finish(const Step& step, std::span<const int64_t> sampled);

  // Null once it has ended.
  const TokenSequence* find(SequenceId id) const;
  int64_t pages_in_use() const;
  const Counts& counts() const { return counts_; }

 private:
  struct ReplicaState {
    std::vector<PagePool> pools;
    int64_t stages;
    int64_t steps_in_flight = 0;
    int64_t steps_made = 0;
  };
  using Running = std::map<SequenceId, TokenSequence*>;

  Running take_turns();
  bool admit(TokenSequence& sequence, const Running& running);
  size_t best_replica(TokenSequence& sequence, const Running& running);
  bool has_room_for_prompts(size_t replica, const Running& running) const;
  bool set_one_aside(size_t replica, const Running& running, SequenceId younger_than);

  std::optional<Step> make_step(size_t replica, const Running& running);
  Step::Part make_part(SequenceId id, TokenSequence& sequence, int64_t rows);
  Progress take_tokens(const Step::Part& part, TokenSequence& sequence,
                       std::span<const int64_t> sampled);
  int64_t regime_of(int64_t length) const;

  Rules rules_;
  std::vector<ReplicaState> replicas_;
  std::map<SequenceId, TokenSequence> sequences_;  // after the pools, whose pages they hold
  SequenceId last_id_ = 0;
  Counts counts_;
};

}  // namespace troupe::core
