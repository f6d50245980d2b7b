#pragma once

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

// One layer's attention over a past and its new tokens, in whichever form a file has it.
struct CachedAttention {
  // Of the new tokens.
  struct Heads {
    VariableId tensor;
    // The Transpose that makes it [1, tokens, heads, size]. Without one, it is
    // [1, tokens, heads * size].
    std::vector<int64_t> order;
    int64_t count = 0;
    int64_t bias_offset = 0;
  };
  // What the decoder is given of the tokens before, and what it gives for the next step.
  struct Cache {
    VariableId past;
    VariableId present;
  };

  // Nothing unless the node is such attention.
  static std::optional<CachedAttention> of(const Editor& editor, const Node& node);

  Heads query;
  Heads key;
  Heads value;
  Cache keys;
  Cache values;
  VariableId bias = kOmitted;  // of queries, keys and values in a row
  // The Transpose that makes the result from [1, tokens, heads, size]; none if the heads are
  // joined.
  std::vector<int64_t> out_order;
  float scale = 1;
  float softcap = 0;
  bool is_causal = false;          // whatever the masks say
  std::vector<VariableId> masks;   // added to the scores, or true for the keys that are seen
  std::vector<VariableId> floors;  // which no score falls below
  VariableId padding = kOmitted;   // 0 for the keys that are hidden
};

}  // namespace troupe::core
