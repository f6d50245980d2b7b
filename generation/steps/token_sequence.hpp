#pragma once

#include <memory>
#include <vector>

#include "generation/steps/sequence_pages.hpp"

namespace troupe::core {

// They rise, so a lower one is older.
using SequenceId = int64_t;

// What the scheduler knows of one generation. It has no phases: it has tokens, and its pages have a
// count of those that are computed, which catches up.
struct TokenSequence {
  std::vector<int64_t> tokens;
  int64_t end;  // the most tokens that it may have
  std::vector<int64_t> stop_ids;
  // The position of the next token that is owed: a new one, or one of the prompt that is scored.
  int64_t next_owed;

  int64_t prompt_length = std::ssize(tokens);
  int64_t next_asked = next_owed;  // the same, with the steps in flight counted as done
  int64_t steps_in_flight = 0;
  int64_t furthest = 0;       // that steps have reached in its prompt
  int64_t cached_tokens = 0;  // which other sequences had computed

  bool is_paused = false;
  bool awaits_draft = false;
  std::vector<int64_t> draft;  // guesses at the next tokens

  int64_t regime = 0;
  std::vector<PrefixHash> hashes;
  size_t replica = 0;
  std::unique_ptr<SequencePages> pages;  // null while it waits, or is set aside

  int64_t length() const { return std::ssize(tokens); }
  int64_t uncomputed() const { return length() - pages->computed(); }
  // It has pages, and is not waiting for its next token.
  bool is_ready() const { return pages && next_asked <= length() && !awaits_draft; }

  // Of the full pages among its first `count` tokens.
  PrefixHashes hashes_up_to(int64_t count);
  // Those that it need not compute: a row's logits cannot be had from its page.
  PrefixHashes reusable_hashes() { return hashes_up_to(next_asked - 1); }
};

}  // namespace troupe::core
