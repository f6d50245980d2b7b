#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compute/kernels/float_rows.hpp"
#include "compute/kernels/typed_rows.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {

// All that tells one element-wise operator from another.
struct ElementRule {
  struct Parameter {
    std::string_view attribute;
    float fallback;
  };

  LoopsByType loops;
  std::vector<Parameter> parameters;  // float operands that follow the inputs
  // What it makes of sizes; with one input, the second is unknown.
  Dim (*on_sizes)(const Dim&, const Dim&) = nullptr;
  std::string_view float_row;  // the FloatRow for float32, if not named after the operator
  double cost = 1;             // of an element, where there is no FloatRow
  bool gives_bool = false;
};

// An operator that makes each element from those at the same place in its broadcast inputs.
class Elementwise : public Op {
 public:
  using RuleOf = ElementRule (*)(const Operation&);

  Elementwise(const Operation& operation, const ElementRule& rule);
  Elementwise(const Operation& operation, RuleOf rule) : Elementwise(operation, rule(operation)) {}

  Facts infer(InputFacts in) const override;
  void run(Inputs in, Outputs out) const override;

  // The row that does all of this operator's work on that many float32 inputs, or null.
  virtual const FloatRow* float_row(size_t inputs) const;
  const std::vector<Tensor>& parameters() const { return parameters_; }

 protected:
  void require_allowed(ElementType type) const;
  // The shape of a second input, with the axes after it that old opsets leave out.
  SymbolicShape aligned_shape(const SymbolicShape& first, const SymbolicShape& second) const;
  Tensor aligned(const Tensor& first, const Tensor& second) const;
  void apply(std::span<const Tensor* const> in, Tensor& out) const;

  std::optional<int64_t> legacy_axis_;  // the first input's axis at which the second's begin

 private:
  Fact with_sizes(InputFacts in, Fact out) const;
  void run_general(Inputs in, Outputs out) const;

  LoopsByType loops_;
  std::vector<Tensor> parameters_;
  Dim (*on_sizes_)(const Dim&, const Dim&);
  const FloatRow* float_row_;
  double cost_;
  bool gives_bool_;
};

inline OpSpec elementwise_spec(int inputs, int since = 1) {
  return {.since = since, .inputs = {inputs, inputs}, .traits = kElementwise | kWidens | kInPlace};
}

// What the C library takes for a transcendental function, in additions.
inline constexpr double kCostOfLibraryCall = 40;

}  // namespace troupe::core
