#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

inline constexpr FunctionId kNoFunction = -1;

// A value of the program being built, which any function may mention.
struct Definition {
  std::string name;
  FunctionId owner;                      // the function that receives or computes it
  std::shared_ptr<const Weight> weight;  // set for a constant, which has no owner
  bool is_omitted = false;               // a parameter that the callers leave out
  int32_t number = 0;                    // among its owner's values
};

using Operand = std::shared_ptr<const Definition>;  // null for an omitted input
using Operands = std::vector<Operand>;

Operand constant_operand(std::string name, std::shared_ptr<const Weight> weight);
Operand integer_operand(int64_t integer, const Shape& shape = {});
bool is_given(const Operand& operand);
Operands joined(Operands first, const Operands& second);

// The model's node that something is built for.
struct Origin {
  std::string name;
  Operation operation;
  std::vector<std::string> outputs;  // names, perhaps too few or empty
};

struct Callee {
  FunctionId function;
  Operands arguments;
};

// Builds one function, and does its closure conversion: each value of another function that it
// mentions becomes a further parameter, a capture.
class FunctionBuilder {
 public:
  static FunctionId reserve(Program& program);

  FunctionBuilder(Program& program, FunctionId id, std::string name);
  FunctionBuilder another(std::string name) const;

  FunctionId id() const { return id_; }
  const std::string& name() const { return name_; }

  // A new value of this function, to be named as a parameter in finish().
  Operand define(std::string name, bool is_omitted = false);

  Operands add_node(Origin origin, Operands inputs, CallKind call = CallKind::kNone,
                    std::vector<Arm> arms = {});
  // A kernel with one output, as a part of `origin`.
  Operand apply(const Origin& origin, Operation operation, Operands inputs);
  // With one callee, a direct call; with two, `condition` chooses.
  Operands add_call(Origin origin, const Operand& condition, const std::vector<Callee>& callees,
                    size_t result_count);

  // Nodes and results are noted without being asked.
  void note_use(const Operands& operands);
  bool uses(const Operand& operand) const;
  const Operands& captures() const { return captures_; }

  // Puts the function into the program. It takes `parameters`, then its captures.
  void finish(const Operands& parameters, const Operands& results);

 private:
  struct PendingNode {
    Node node;
    Operands inputs;
    Operands outputs;
  };

  Program& program_;
  FunctionId id_;
  std::string name_;
  std::deque<PendingNode> nodes_;
  std::vector<bool> own_used_;  // by Definition::number
  std::unordered_set<Operand> others_used_;
  Operands captures_;
};

}  // namespace troupe::core
