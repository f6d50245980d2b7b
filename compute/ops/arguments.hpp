#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compute/op.hpp"

// Reading the inputs that say which axes, sizes or positions an operator works on.
namespace troupe::core {

// What is known of the element of a tensor that has one. A float is truncated.
Dim only_element(const Fact& fact);

// The elements of a list of int64 or int32, each known as far as it is; nothing if even their
// number is unknown.
std::optional<Dims> listed_sizes(const Fact& fact, std::string_view name);
std::optional<std::vector<int64_t>> all_constants(const std::optional<Dims>& dims);

// With negative axes counted from the end. Throws for one that is out of range or repeated.
Shape distinct_axes(std::span<const int64_t> axes, int64_t rank);
// 0, 1, 2 and so on.
std::vector<int64_t> leading_axes(int64_t count);

// A list of integers that is an attribute in early opsets, and an input in later ones.
class ListArgument {
 public:
  ListArgument(const Operation& operation, std::string_view name, size_t input);

  bool is_given(InputFacts in) const { return attribute_ || in.has(input_); }
  bool is_given(Inputs in) const { return attribute_ || in.has(input_); }
  // One that is not given is empty.
  std::optional<Dims> sizes(InputFacts in) const;
  std::optional<std::vector<int64_t>> constants(InputFacts in) const;
  std::vector<int64_t> values(Inputs in) const;

 private:
  std::string_view name_;
  size_t input_;
  std::optional<std::vector<int64_t>> attribute_;
};

}  // namespace troupe::core
