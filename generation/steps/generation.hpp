#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>

#include "generation/completion.hpp"
#include "generation/steps/speculation.hpp"

namespace troupe::core {

// What passes between the engine's thread and the caller of one generation, under the engine's
// lock.
struct Generation {
  const Completion& completion;

  std::vector<Token> unread;
  int64_t being_read = 0;  // tokens that the caller has taken, and is not yet done with
  std::vector<int64_t> made;
  bool has_ended = false;
  std::exception_ptr failure;
  std::condition_variable_any changed;
  std::chrono::steady_clock::time_point last_woken;

  int losses = 0;  // of a deployment, since its last token

  NgramDrafter ngrams;
  std::optional<DraftLength> draft_length;  // while there is a draft model that can serve it
  int64_t wanted_of_draft_model = 0;        // which the caller's thread runs
  int64_t drafted_by_model = 0;             // and not yet checked
};

}  // namespace troupe::core
