#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

// A language model's inputs and outputs, as Hugging Face's exporters name them.
struct Decoder {
  enum class Role {
    kTokens,
    kMask,
    kPositions,
    kCachePositions,
    kLogitsToKeep,
    kUseCache,
    kPast,
    kDefault,  // any other input that has an initializer
  };

  struct Cache {
    Tensor empty;
    int64_t axis;    // which counts tokens
    size_t present;  // the output that follows it
  };

  // Throws a ModelError that says what does not fit.
  static Decoder of(const Program& program);

  // What it is given in a step that feeds `step` tokens after `past`.
  Facts input_facts(const Program& program, const Dim& past, const Dim& step) const;

  std::vector<Role> roles;    // one for each input
  std::vector<Cache> caches;  // in the order of their inputs
  size_t logits = 0;          // an output
  std::optional<int64_t> vocabulary;
  // It has one graph for prefill and another, which may take only one token, for the rest.
  bool is_merged = false;
  bool takes_one_token = false;
  // It takes several tokens only while its KV cache is empty.
  bool needs_whole_prompt = false;
};

// A tensor of one element, of the input's type and rank.
Tensor single_element(const Port& input, int64_t element);

}  // namespace troupe::core
