#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compute/op_table.hpp"

namespace troupe::core {

// An operation ready to use: its Op, with what is checked and done alike for all operators.
// Analysis, stages and eager calls all go through this.
class Kernel {
 public:
  // Throws for an unknown operator or a bad attribute.
  explicit Kernel(const Operation& operation);

  const Op& op() const { return *op_; }
  const OpSpec& spec() const { return *spec_; }
  bool has(Trait trait) const { return (spec_->traits & trait) != 0; }
  bool shape_depends_on(size_t input) const;

  // One fact for each output.
  Facts infer(InputFacts in) const;
  Facts infer(const Facts& in) const;

  // What infer() is told of an input at run time.
  Fact describe(size_t input, const Value& value) const;

  // The shape to allocate for an output that infer() gave at run time.
  static Shape shape_to_allocate(const Fact& output);

  // Runs the Op with its narrow floats converted. For a kWidens operator that has some.
  void run_widened(Inputs in, Outputs out) const;

  // The outputs, for inputs on which infer() gave `facts`. Launches the Op only if it must.
  std::vector<Value> run(std::span<const Value> inputs, const Facts& facts) const;
  // Infers, then runs.
  std::vector<Value> evaluate(std::span<const Value> inputs) const;

 private:
  const OpSpec* spec_;
  std::unique_ptr<const Op> op_;
  size_t output_count_;
};

// Whether inference alone gave every output.
bool all_known(const Facts& facts);

}  // namespace troupe::core
