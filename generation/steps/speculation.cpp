#include "generation/steps/speculation.hpp"

#include <algorithm>

namespace troupe::core {
namespace {

// How much of a running average is left after each new figure.
constexpr double kMemory = 0.9;

uint64_t key_of(std::span<const int64_t> tokens) {
  constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;
  uint64_t key = tokens.size();
  for (const int64_t token : tokens) key = (key ^ key >> 29) * kMixer + token;
  return key;
}

}  // namespace

// A row can cost no more than its share of any step, and noise only adds to that.
void StepCosts::note(int64_t sequences, int64_t rows, int64_t drafted, double seconds) {
  row_seconds_ = most_rows_ == 0 ? seconds / rows : std::min(row_seconds_, seconds / rows);
  most_rows_ = std::max(most_rows_, rows);
  if (rows > sequences + drafted) return;
  const double plain = seconds - drafted * row_seconds_;
  const bool is_alike = step_seconds_ > 0 && sequences == sequences_;
  step_seconds_ = is_alike ? kMemory * step_seconds_ + (1 - kMemory) * plain : plain;
  sequences_ = sequences;
}

double StepCosts::least_chance() const {
  // Rows of a prompt need no logits, and fill their tiles better.
  constexpr double kMargin = 1.5;
  // Until a step has had this many rows, their cost is far overrated, so good guesses are tried.
  constexpr int64_t kTellingRows = 8;
  constexpr double kChanceWorthTrying = 0.6;
  if (step_seconds_ == 0) return 1;
  const double chance = kMargin * row_seconds_ * sequences_ / step_seconds_;
  return most_rows_ < kTellingRows ? std::min(chance, kChanceWorthTrying) : chance;
}

std::vector<int64_t> NgramDrafter::guess(std::span<const int64_t> tokens, int64_t first_made,
                                         double least_chance) {
  while (read_ < std::ssize(tokens)) {
    ++read_;
    read_token(tokens.first(read_), read_ > first_made);
  }
  std::vector<int64_t> draft;
  if (matched_ < kShortestMatch) return draft;
  for (double chance = 1; std::ssize(draft) < kMostDraftedTokens;) {
    chance *= chance_after(matched_ + std::ssize(draft));
    if (chance < least_chance) break;
    // A text that repeats itself runs on into the guesses.
    const int64_t at = source_ + std::ssize(draft);
    draft.push_back(at < read_ ? tokens[at] : draft[at - read_]);
  }
  return draft;
}

void NgramDrafter::read_token(std::span<const int64_t> tokens, bool is_made) {
  constexpr double kLongMemory = 0.98;
  constexpr int64_t kIndexedLengths[] = {4, kShortestMatch};
  const bool was_right = matched_ > 0 && tokens[source_] == tokens.back();
  if (matched_ > 0 && is_made) {
    Record& record = records_[std::min(matched_, kLongestMatch)];
    record = {kLongMemory * record.right + (was_right ? 1 : 0), kLongMemory * record.tried + 1};
  }
  matched_ = was_right ? matched_ + 1 : 0;
  ++source_;

  for (const int64_t length : kIndexedLengths) {
    if (length > read_) continue;
    const auto [known, is_new] = followers_.try_emplace(key_of(tokens.last(length)), read_);
    const int64_t follower = std::exchange(known->second, read_);
    if (is_new || matched_ >= length) continue;
    source_ = follower;
    matched_ = length;
  }
}

// Until there is a record, a longer match is taken to be the surer.
double NgramDrafter::chance_after(int64_t matched) const {
  constexpr double kWeightOfPrior = 4;
  const int64_t length = std::min(matched, kLongestMatch);
  const double prior = 1 - 1.5 / length;
  return (records_[length].right + kWeightOfPrior * prior) /
         (records_[length].tried + kWeightOfPrior);
}

// The length that gives the most tokens a second.
int64_t DraftLength::choose(const StepCosts& costs) {
  constexpr int64_t kTrialLength = 2;
  if (costs.step_seconds() == 0) return 0;
  if (!token_seconds_) return kTrialLength;

  const double cost_each = costs.least_chance() + *token_seconds_ / costs.step_seconds();
  int64_t best = 0;
  double best_rate = 1;
  double tokens = 1;
  double chance = 1;
  for (int64_t length = 1; length <= kMostDraftedTokens; ++length) {
    tokens += chance *= right_ / tried_;
    if (const double rate = tokens / (1 + length * cost_each); rate > best_rate)
      std::tie(best, best_rate) = std::pair(length, rate);
  }
  if (best > 0 || ++declined_ < patience_) return best;
  declined_ = 0;
  patience_ *= 2;
  return kTrialLength;
}

// The first draft reads the prompt too. A later one may still have tokens to catch up on.
void DraftLength::note_drafting(int64_t count, double seconds) {
  if (drafts_++ == 0) return;
  const double each = seconds / count;
  token_seconds_ = std::min(each, kMemory * token_seconds_.value_or(each) + (1 - kMemory) * each);
}

void DraftLength::note_checking(int64_t drafted, int64_t accepted) {
  right_ = kMemory * right_ + accepted;
  tried_ = kMemory * tried_ + std::min(accepted + 1, drafted);
}

}  // namespace troupe::core
