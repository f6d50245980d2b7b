#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generation/exported/decoder.hpp"

namespace troupe::core {

// One step of a decoder with its calls inlined. What follows from the numbers of tokens alone, such
// as positions and masks, can be computed here without running the model.
class PositionGraph {
 public:
  using Id = int32_t;
  static constexpr Id kAlways = -1;
  // A longer sequence is taken to behave like one of this length, since a mask takes memory.
  static constexpr int64_t kLongestProbe = 1 << 24;

  // The most variable thing that a value depends on.
  enum class Source { kConstants, kLengths, kTokens };

  enum class Kind {
    kFact,       // its fact tells all that is known
    kMask,       // the input
    kPositions,  // the input, with or without a batch
    kKernel,
    kArm,     // has a value only if its one input selects the arm `index`
    kChoice,  // its inputs are pairs of a kArm and that arm's result
  };

  struct Term {
    Kind kind;
    Source source;
    Fact fact;
    std::vector<Id> inputs;  // which come before it
    Operation operation;
    size_t index = 0;    // among a kernel's outputs, or a call's arms
    Id guard = kAlways;  // the kArm that it lies in
    CallKind call = CallKind::kNone;
    size_t arm_count = 0;
  };

  PositionGraph(const Program& program, const Decoder& decoder);

  const std::vector<Term>& terms() const { return terms_; }
  const Term& operator[](Id id) const { return terms_[id]; }
  Id of_variable(VariableId id) const { return variables_.at(id); }  // of the entry
  // The outputs that become the next step's past.
  const std::vector<Id>& caches() const { return caches_; }

  // In the step that feeds the last `step` of `length` tokens. A tensor is null if it lies in an
  // arm that is not taken, depends on the tokens, or cannot be computed.
  std::vector<Tensor> evaluate(std::span<const Id> wanted, int64_t length, int64_t step = 1) const;

 private:
  std::vector<Term> terms_;
  std::vector<Id> variables_;
  std::vector<Id> caches_;
};

}  // namespace troupe::core
