#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "troupe/model.hpp"
#include "troupe/operator.hpp"

namespace troupe {
namespace core {
struct Draft;
}

// A value inside one function of a program being built. A default one is an omitted input.
class Term {
 private:
  friend class FunctionBuilder;

  std::string name_;
  std::shared_ptr<const core::Draft> draft_;
  size_t function_ = 0;
};

// Adds nodes to one function. It is a handle: copies add to the same function.
class FunctionBuilder {
 public:
  Term parameter(size_t index) const;
  Term constant(const Tensor& tensor) const;

  Term apply(const Operator& op, const std::vector<Term>& inputs) const;  // the first output
  std::vector<Term> apply_all(const Operator& op, const std::vector<Term>& inputs) const;

  // Function values: a function with leading arguments bound, and one of two or of several.
  Term partial(const FunctionBuilder& function, const std::vector<Term>& bound = {}) const;
  Term partial(const Term& function, const std::vector<Term>& bound) const;
  Term switch_on(const Term& condition, const Term& if_true, const Term& if_false) const;
  Term switch_layer(const Term& index, const std::vector<Term>& functions) const;

  // The callee need not be finished, and may be this function.
  std::vector<Term> call(const FunctionBuilder& function, const std::vector<Term>& arguments,
                         size_t result_count = 1) const;
  std::vector<Term> call(const Term& function, const std::vector<Term>& arguments,
                         size_t result_count = 1) const;

  void returns(const std::vector<Term>& results) const;

 private:
  friend class ProgramBuilder;
  FunctionBuilder(std::shared_ptr<core::Draft> draft, size_t index)
      : draft_(std::move(draft)), index_(index) {}

  std::vector<std::string> names_of(const std::vector<Term>& terms) const;
  std::vector<Term> terms_named(const std::vector<std::string>& names) const;

  std::shared_ptr<core::Draft> draft_;
  size_t index_;
};

// Builds a program of functions, which may be recursive. Its operators must be of one opset.
class ProgramBuilder {
 public:
  ProgramBuilder(const std::vector<Port>& inputs, const std::vector<std::string>& output_names);

  // Its parameters are the inputs, and its results the outputs.
  FunctionBuilder main() const;
  FunctionBuilder function(const std::string& name, size_t parameter_count) const;

  // Checks the program, and declares its outputs' types as they are inferred.
  Model build() const;

 private:
  std::shared_ptr<core::Draft> draft_;
};

}  // namespace troupe
