#pragma once

#include <array>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

// Guesses at a sequence's next tokens, and whether they are worth their rows in a step.
namespace troupe::core {

inline constexpr int64_t kMostDraftedTokens = 15;

// What steps have been seen to take.
class StepCosts {
 public:
  void note(int64_t sequences, int64_t rows, int64_t drafted, double seconds);

  // Of a step without guesses or prompts.
  double step_seconds() const { return step_seconds_; }
  // The chance that a guess must have: its row delays every sequence of the step, and gains one
  // token for one of them.
  double least_chance() const;

 private:
  double row_seconds_ = 0;
  double step_seconds_ = 0;
  int64_t most_rows_ = 0;
  int64_t sequences_ = 1;
};

// Guesses that the text goes on as it did where its last tokens came before.
class NgramDrafter {
 public:
  // `tokens` begin with those of the call before. Those from `first_made` on are the model's, and
  // tell how good such guesses are, whether or not any were used.
  std::vector<int64_t> guess(std::span<const int64_t> tokens, int64_t first_made,
                             double least_chance);

 private:
  static constexpr int64_t kShortestMatch = 2;
  static constexpr int64_t kLongestMatch = 8;

  struct Record {
    double right = 0;
    double tried = 0;
  };

  void read_token(std::span<const int64_t> tokens, bool is_made);
  double chance_after(int64_t matched) const;

  std::unordered_map<uint64_t, int64_t>
      followers_;  // of each n-gram: the position after its last use
  int64_t read_ = 0;
  int64_t source_ = 0;   // the position of the token that would be guessed
  int64_t matched_ = 0;  // so many tokens before that are the last ones
  std::array<Record, kLongestMatch + 1> records_{};
};

// Decides how many tokens to ask of a draft model, for one sequence.
class DraftLength {
 public:
  int64_t choose(const StepCosts& costs);
  void note_drafting(int64_t count, double seconds);
  void note_checking(int64_t drafted, int64_t accepted);

 private:
  double right_ = 3;
  double tried_ = 4;
  std::optional<double> token_seconds_;
  int64_t drafts_ = 0;
  int64_t declined_ = 0;
  int64_t patience_ = 8;  // once it has declined so often, it tries again
};

}  // namespace troupe::core
