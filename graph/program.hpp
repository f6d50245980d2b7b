#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/fact.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

using VariableId = int32_t;  // an index into Function::variables
using FunctionId = int32_t;  // an index into Program::functions

// Stands for an omitted input. At run time it is the value none.
inline constexpr VariableId kOmitted = -1;

// A constant. It is either stored, or derived from others by one operator on the worker that uses
// it: that is how a rewrite packs, merges or scales weights without the launcher reading them.
struct Weight {
  ElementType type;
  Shape shape;
  Tensor stored;  // null if derived; may lie unaligned in a mapped file
  Operation recipe;
  std::vector<std::shared_ptr<const Weight>> sources;  // the recipe's inputs; null if omitted

  static std::shared_ptr<const Weight> of(const Tensor& tensor);
  size_t byte_size() const { return shape.element_count() * size_of(type); }
};

// The weights and everything that they are derived from, once each, sources first.
std::vector<const Weight*> with_sources(std::span<const Weight* const> weights);

// A value in a function: a parameter, a constant, or the output of exactly one node.
struct Variable {
  std::string name;
  Fact fact = Fact::any();
  std::shared_ptr<const Weight> weight;  // set for a constant
};

// One function that a call may enter.
struct Arm {
  FunctionId function;
  std::vector<int32_t> arguments;  // positions in the node's inputs
  // In a call of a closure, this arm serves those that have this Closure::function and this many
  // captures. The callee takes the captures, then the arguments.
  int32_t closure_function = -1;
  int32_t capture_count = 0;

  friend bool operator==(const Arm&, const Arm&) = default;
};

// How a node chooses its arm. All but the first two choose by inputs[0].
enum class CallKind : uint8_t {
  kNone,       // a kernel
  kDirect,     // one arm
  kCondition,  // one bool: true takes the first arm, false the second
  kIndex,      // one integer; a negative one counts from the end
  kClosure,    // the other inputs are the arguments; analysis finds the arms
};

// A kernel or a call. Function values are made by the kernels troupe.Partial, whose integer
// attribute "function" is a FunctionId as imported, troupe.Switch and troupe.SwitchLayer.
struct Node {
  std::string name;     // for messages: the model's name for it, or else its first output's
  std::string scope;    // for messages, such as `loop "refine"` or `function "local.Fib"`
  Operation operation;  // of a call, only what the model called it, such as "If"
  std::vector<VariableId> inputs;
  std::vector<VariableId> outputs;  // never kOmitted
  CallKind call = CallKind::kNone;
  std::vector<Arm> arms;

  bool is_call() const { return call != CallKind::kNone; }
  bool is_own_kernel(std::string_view type) const { return !is_call() && operation.is_own(type); }
  bool has_selector() const { return is_call() && call != CallKind::kDirect; }
};

// Closure-converted and acyclic: it sees only its parameters and constants.
struct Function {
  std::string name;             // as Node::scope
  int32_t parameter_count = 0;  // the first variables
  std::vector<Variable> variables;
  std::vector<Node> nodes;  // each after those that make its inputs
  std::vector<VariableId> results;

  VariableId add_variable(std::string variable_name, Fact fact = Fact::any());
  VariableId add_constant(std::string constant_name, std::shared_ptr<const Weight> weight);
  bool is_constant(VariableId id) const { return id != kOmitted && variables[id].weight; }
  const Fact& fact(VariableId id) const;  // none for kOmitted

  // Whether the last node is a call whose results are the function's own.
  bool ends_in_tail_call() const;
};

// An input or output of the model, as its file declares it. Only an input's shape is believed,
// because every request is checked against it.
struct Port {
  std::string name;
  Fact declared;    // kAny if the file says nothing
  Tensor fallback;  // the initializer of an input that may be left out
};

struct Program {
  static constexpr FunctionId kEntry = 0;

  std::vector<Function> functions;
  std::vector<Port> inputs;   // the entry's parameters
  std::vector<Port> outputs;  // the entry's results
};

// Such as `node "act_2" (PRelu)`.
std::string to_string(const Node& node);

}  // namespace troupe::core
