#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.hpp"
#include "base/value.hpp"
#include "graph/fact.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

// The facts of a node's inputs. One that is omitted, or past the end, is none.
class InputFacts {
 public:
  InputFacts(std::span<const Fact* const> facts) : facts_(facts) {}

  size_t size() const { return facts_.size(); }
  bool has(size_t index) const { return !(*this)[index].is_none(); }
  const Fact& operator[](size_t index) const;

 private:
  std::span<const Fact* const> facts_;
};

// The values of a node's inputs. One that is omitted, or past the end, is a null tensor.
class Inputs {
 public:
  // Bit k of `dying` says that input k has no later reader.
  Inputs(std::span<Value* const> values, uint64_t dying = 0) : values_(values), dying_(dying) {}

  size_t size() const { return values_.size(); }
  bool has(size_t index) const { return index < size() && !values_[index]->is_none(); }
  const Value& value(size_t index) const { return index < size() ? *values_[index] : nothing(); }
  const Tensor& operator[](size_t index) const { return value(index).tensor(); }

  // The value itself if nothing reads it later, so that it can be changed in place; else a copy.
  Value take(size_t index) const {
    if (index < 64 && (dying_ >> index & 1) != 0) return std::move(*values_[index]);
    return value(index);
  }

 private:
  static const Value& nothing();

  std::span<Value* const> values_;
  uint64_t dying_;
};

// A node's outputs: allocated as infer() described them, unless the operator is kMakesOutputs.
class Outputs {
 public:
  Outputs(std::span<Value* const> values) : values_(values) {}

  size_t size() const { return values_.size(); }
  Value& value(size_t index) const { return *values_[index]; }
  Tensor& operator[](size_t index) const { return values_[index]->tensor(); }

 private:
  std::span<Value* const> values_;
};

// An operator with its attributes read. Many threads use one at once, so it is immutable, unless
// it is kKeepsState.
class Op {
 public:
  Op() = default;
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  // The one shape rule. It sees symbols, unknown sizes and unknown ranks at load, and real shapes
  // before each new run; element types are always known. It throws only where the node is certain
  // to fail, and it makes every check of shapes and types on which run() relies. It may return
  // more facts than the node has outputs. Where it knows every output's value, run() is not called.
  virtual Facts infer(InputFacts in) const = 0;

  // Not called if every output is an allocated tensor without elements.
  virtual void run(Inputs in, Outputs out) const = 0;

  // Arithmetic operations, with a multiply-add as two, for facts whose shapes are all concrete.
  // The default is one for each element of the largest input or output.
  virtual double cost(InputFacts in, std::span<const Fact> out) const;

  // What a kKeepsState operator holds of each page of its pool, for facts as cost() gets them.
  virtual int64_t page_bytes(InputFacts) const { return 0; }
};

// The number of elements, with an unknown size taken as 1.
double estimated_elements(const Fact& fact);

}  // namespace troupe::core
