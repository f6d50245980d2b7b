#include "compute/ops/arguments.hpp"

#include <algorithm>
#include <numeric>

#include "base/numbers.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {

Dim only_element(const Fact& fact) {
  if (fact.value) return to_integer(fact.value.aligned());
  return fact.symbolic_elements.empty() ? Dim::unknown() : fact.symbolic_elements[0];
}

std::optional<Dims> listed_sizes(const Fact& fact, std::string_view name) {
  require_indices(fact, name);
  if (fact.shape.has_rank() && fact.shape.rank() > 1)
    throw ModelError("{} must be a list, not of the shape {}", name, fact.shape);
  if (!fact.value) return fact.elements();
  const std::vector<int64_t> integers = to_integers(fact.value.aligned());
  return Dims(integers.begin(), integers.end());
}

std::optional<std::vector<int64_t>> all_constants(const std::optional<Dims>& dims) {
  if (!dims || !std::ranges::all_of(*dims, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> constants(dims->size());
  std::ranges::transform(*dims, constants.begin(), &Dim::constant);
  return constants;
}

Shape distinct_axes(std::span<const int64_t> axes, int64_t rank) {
  Shape result;
  for (int64_t axis : axes) {
    const int64_t counted = normalize_axis(axis, rank);
    if (std::ranges::count(result, counted) > 0) throw ModelError("axis {} is given twice", axis);
    result.push_back(counted);
  }
  return result;
}

std::vector<int64_t> leading_axes(int64_t count) {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

ListArgument::ListArgument(const Operation& operation, std::string_view name, size_t input)
    : name_(name), input_(input) {
  if (operation.has(name)) attribute_ = operation.integers(name);
}

std::optional<Dims> ListArgument::sizes(InputFacts in) const {
  if (attribute_ && in.has(input_))
    throw ModelError("{} is given both as an attribute and as an input", name_);
  if (attribute_) return Dims(attribute_->begin(), attribute_->end());
  return in.has(input_) ? listed_sizes(in[input_], name_) : Dims();
}

std::optional<std::vector<int64_t>> ListArgument::constants(InputFacts in) const {
  return all_constants(sizes(in));
}

std::vector<int64_t> ListArgument::values(Inputs in) const {
  if (attribute_) return *attribute_;
  return in.has(input_) ? to_integers(in[input_]) : std::vector<int64_t>();
}

}  // namespace troupe::core
