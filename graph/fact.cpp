#include "graph/fact.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

// Large constants are compared by address, so that analysis never reads a weight.
bool is_same_constant(const Tensor& a, const Tensor& b) {
  constexpr size_t kLargestCompared = 4096;
  if (a && b && a.byte_size() > kLargestCompared && a.data() != b.data()) return false;
  return a == b;
}

std::string describe_content(const Fact& fact) {
  switch (fact.kind) {
    case FactKind::kTensor:
      return fmt::format("{}{}", fact.type, fact.shape);
    case FactKind::kSequence:
      return fmt::format("sequence<{}{}>", fact.type, fact.shape);
    case FactKind::kClosure:
      return "function";
    case FactKind::kNone:
      return "none";
    case FactKind::kAny:
      return "any";
    case FactKind::kNever:
      break;
  }
  return "never";
}

}  // namespace

Fact Fact::sequence(ElementType type, SymbolicShape item_shape, Dim length) {
  return {.type = type,
          .shape = std::move(item_shape),
          .kind = FactKind::kSequence,
          .length = std::move(length)};
}

Fact Fact::constant(const Tensor& tensor) {
  return {.type = tensor.type(), .shape = tensor.shape(), .value = tensor};
}

Fact Fact::of_elements(ElementType type, const Shape& shape, Dims elements) {
  if (std::ranges::all_of(elements, &Dim::is_constant)) {
    Tensor tensor(type, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) set_integer(tensor, i, elements[i].constant());
    return constant(tensor);
  }
  Fact fact{type, shape};
  if (std::ssize(elements) <= kMostSymbolicElements &&
      !std::ranges::all_of(elements, &Dim::is_unknown))
    fact.symbolic_elements = std::move(elements);
  return fact;
}

Fact Fact::outline(const Value& value) {
  if (value.is_tensor()) return {value.tensor().type(), value.tensor().shape()};
  if (value.is_sequence()) return sequence(value.sequence().type, {}, Dim::unknown());
  return value.is_none() ? none() : some_closure();
}

std::optional<std::vector<int64_t>> Fact::integers() const {
  if (!value) return std::nullopt;
  return to_integers(value);
}

std::optional<Dims> Fact::elements() const {
  if (!is_tensor() || (type != kInt64 && type != kInt32)) return std::nullopt;
  if (!symbolic_elements.empty()) return symbolic_elements;
  const Dim count = shape.element_count();
  if (!count.is_constant() || count.is_negative() || count.constant() > kMostSymbolicElements)
    return std::nullopt;
  Dims dims(count.constant());
  if (value)
    for (int64_t i = 0; i < value.size(); ++i) dims[i] = integer_at(value, i);
  return dims;
}

Fact Fact::without_elements() const {
  Fact fact = *this;
  fact.value = {};
  fact.symbolic_elements.clear();
  return fact;
}

bool operator==(const Fact& a, const Fact& b) {
  const bool same_closures =
      a.closures == b.closures || (a.closures && b.closures && *a.closures == *b.closures);
  return a.kind == b.kind && a.type == b.type && a.shape == b.shape &&
         a.may_be_none == b.may_be_none && a.length == b.length &&
         a.symbolic_elements == b.symbolic_elements && same_closures &&
         is_same_constant(a.value, b.value);
}

std::string to_string(const Fact& fact) {
  return fact.may_be_none ? fmt::format("optional<{}>", describe_content(fact))
                          : describe_content(fact);
}

}  // namespace troupe::core
