#pragma once

#include <functional>
#include <string_view>

#include "formats/onnx/model.hpp"
#include "graph/function_builder.hpp"

// If, Loop, Scan and SequenceMap as calls.
namespace troupe::core::onnx {

struct Body {
  const Graph& graph;
  // Adds the graph's nodes to a function, with these for its inputs, and gives its outputs.
  std::function<Operands(FunctionBuilder&, const Operands&)> add_to;
};

// A node that has subgraphs, and the function that it stands in.
struct ControlNode {
  FunctionBuilder& caller;
  const Origin& origin;
  const Operands& inputs;
  std::function<Body(std::string_view attribute)> body;
};

using ControlLowering = Operands (*)(const ControlNode&);

// Null for any other operator.
ControlLowering control_lowering_of(const Operation& operation);

}  // namespace troupe::core::onnx
