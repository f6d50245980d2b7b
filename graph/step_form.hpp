#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/function_builder.hpp"

// A decoder as one step. The rows of all sequences lie along one axis, so every product sees one
// matrix, and only the operators that keep state know about sequences.
namespace troupe::core {

// Layers of one kind share a pool: a page's number means the same tokens in each of them.
struct PoolKind {
  int64_t window = 0;  // a query sees so many keys, its own included; 0 for all
  // A page is then a slot, which holds a sequence's whole state rather than some of its tokens.
  bool is_recurrent = false;

  friend bool operator==(const PoolKind&, const PoolKind&) = default;
};

// The parameters of a step. The first three are int64[rows].
enum StepInput : VariableId {
  kStepTokens,
  kStepPositions,
  kStepRegimes,    // how many of `regime_starts` the length of the row's sequence has reached
  kStepKeptRows,   // int64[kept], perhaps none: the rows whose logits are wanted
  kStepFirstTable  // and one more for each further pool; see PageTable
};

inline constexpr const char* kRowsSymbol = "rows";
inline constexpr const char* kKeptSymbol = "kept";
// The size that placement counts a pool's memory by.
std::string pages_symbol(int64_t pool);

struct StepDecoder {
  Program program;  // gives the logits, as [kept, vocabulary], perhaps after axes of size 1
  std::vector<PoolKind> pools;
  int64_t vocabulary = 0;
  bool has_narrow_weights = false;  // its matrices have 16 bits or fewer
  // Where keys depend on the length of the whole sequence, as with LongRoPE: the lengths, in rising
  // order, from which they are computed in another way.
  std::vector<int64_t> regime_starts;
};

class StepBuilder {
 public:
  StepBuilder();
  StepBuilder(const StepBuilder&) = delete;

  FunctionBuilder& function() { return function_; }
  const Operand& input(StepInput which) const { return parameters_[which]; }

  // Adds an operator that keeps state. It gets the attribute "pool", and that pool's table before
  // its other inputs.
  Operands apply_with_state(const Origin& origin, Operation operation, const PoolKind& pool,
                            const Operands& inputs);

  // Fills in the program and the pools.
  StepDecoder finish(const Operand& logits) &&;

 private:
  void add_input(const std::string& name, ElementType type, const std::string& size);

  StepDecoder decoder_;
  FunctionBuilder function_;
  Operands parameters_;
};

}  // namespace troupe::core
