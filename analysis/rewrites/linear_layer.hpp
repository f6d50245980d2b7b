#pragma once

#include <cstdint>
#include <optional>

#include "analysis/rewrites/patterns.hpp"
#include "compute/ops/matrix/packed_matrix.hpp"

namespace troupe::core {

// A troupe.Linear taken apart: activation(scale * x packed + bias + residual).
struct LinearLayer {
  VariableId x;
  VariableId packed;
  int64_t columns;
  float scale = 1;
  VariableId bias = kOmitted;
  VariableId residual = kOmitted;
  Activation activation = Activation::kNone;

  static std::optional<LinearLayer> of(const Node* node);
  // The layer that makes `id`, if that has one reader, which may then absorb it.
  static std::optional<LinearLayer> only_for(const Editor& editor, VariableId id);

  // As the bias if it can be one, or else as the residual. False if the layer has a residual.
  bool take_addend(const Editor& editor, VariableId addend);

  VariableId add_to(Editor& editor) const;
};

// Adds one node for layers that have the same input and no residual. Gives its outputs.
std::vector<VariableId> add_linear_group(Editor& editor, const std::vector<LinearLayer>& layers,
                                         bool gated);

}  // namespace troupe::core
