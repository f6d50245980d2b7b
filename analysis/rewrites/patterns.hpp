#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/rewrites/editor.hpp"
#include "compute/kernels/activation.hpp"

// Small patterns that several rewrites look for, however an exporter spells them.
namespace troupe::core {

// A tensor of known rank, of float32 or of a type that is computed as float32.
bool is_ranked_float(const Fact& fact);

// The input of a binary node that is not `id`. kOmitted if `id` is neither.
VariableId other_operand(const Node& node, VariableId id);

// Before opset 7, an attribute may line up an element-wise node's operands unlike NumPy does.
bool broadcasts_from_axis(const Node& node);

struct Scaled {
  VariableId source;
  double factor;
  bool is_exact;  // not so for the reciprocal of a divisor other than a power of two
};

// A Mul or Div by a finite constant other than 0, which leaves the shape as it is.
std::optional<Scaled> as_scaling(const Editor& editor, const Node* node);

// A float scalar of the type of `like`.
VariableId scalar_like(Editor& editor, VariableId like, double number);

// The operator's outputs as new constants, if the values of all these inputs are known.
std::optional<std::vector<VariableId>> fold_constants(Editor& editor, const Operation& operation,
                                                      const std::vector<VariableId>& inputs);

// The permutation of a Transpose whose input's rank is known.
std::optional<std::vector<int64_t>> as_permutation(const Editor& editor, const Node* node);

// Whether the node's attribute "axis" names the last axis of its first input.
bool works_on_last_axis(const Editor& editor, const Node& node, int64_t default_axis);

bool is_softmax_of_rows(const Editor& editor, const Node* node);

// Whether the shapes are certainly the same on their first `count` axes, which both have.
bool same_leading_axes(const SymbolicShape& a, const SymbolicShape& b, int64_t count);

// Some elements of each row of `whole`, whose length is a constant.
struct Columns {
  VariableId whole;
  int64_t first;
  int64_t count;
  int64_t step = 1;

  friend bool operator==(const Columns&, const Columns&) = default;
};

// For the output of a Slice or Split that cuts only the last axis, forwards.
std::optional<Columns> as_columns(const Editor& editor, VariableId part);

// Each head of a [batch, head, key, size], so many times over.
struct RepeatedHeads {
  VariableId source;
  int64_t times;
};
std::optional<RepeatedHeads> as_repeated_heads(const Editor& editor, VariableId id);

// What a product can apply in place of this node.
std::optional<Activation> as_activation(const Editor& editor, const Node& node);

}  // namespace troupe::core
