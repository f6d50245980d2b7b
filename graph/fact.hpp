#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "graph/symbolic_shape.hpp"

namespace troupe::core {

struct ClosureFact;

enum class FactKind : uint8_t {
  kTensor,
  kSequence,
  kClosure,
  kNone,   // an omitted input, or an optional that is certainly empty
  kAny,    // nothing is known
  kNever,  // no value ever arrives
};

// What is known about a value without running the program. `{type, shape}` makes a tensor's fact.
struct Fact {
  // Integer tensors up to this size may have symbols for elements.
  static constexpr int64_t kMostSymbolicElements = 64;

  ElementType type = kUndefined;  // for a sequence, these two describe every item
  SymbolicShape shape;
  FactKind kind = FactKind::kTensor;
  bool may_be_none = false;  // an optional; the rest describes what it holds if it does
  Tensor value;              // null unless every element is known
  Dims symbolic_elements;    // empty unless some are known, as sizes; see elements()
  Dim length;                // of a sequence; at 0, its shape says nothing
  std::shared_ptr<const std::vector<ClosureFact>> closures;  // each thing that it may be

  static Fact none() { return {.kind = FactKind::kNone}; }
  static Fact any() { return {.kind = FactKind::kAny}; }
  static Fact never() { return {.kind = FactKind::kNever}; }
  // A function value about which nothing else is known.
  static Fact some_closure() { return {.kind = FactKind::kClosure}; }
  static Fact sequence(ElementType type, SymbolicShape item_shape, Dim length);
  static Fact constant(const Tensor& tensor);
  // An int64 or int32 tensor, which is a constant if all of its elements are.
  static Fact of_elements(ElementType type, const Shape& shape, Dims elements);
  // Kind, type and shape, but not the elements. Of a sequence, only kind and type: O(1).
  static Fact outline(const Value& value);

  bool is_tensor() const { return kind == FactKind::kTensor; }
  bool is_sequence() const { return kind == FactKind::kSequence; }
  bool is_none() const { return kind == FactKind::kNone; }

  // The elements of a known tensor.
  std::optional<std::vector<int64_t>> integers() const;
  // The elements of a small int64 or int32 tensor of known shape, each known as far as it is.
  std::optional<Dims> elements() const;
  // The same, with what is known of the elements forgotten.
  Fact without_elements() const;

  friend bool operator==(const Fact& a, const Fact& b);
};

using Facts = std::vector<Fact>;

struct ClosureFact {
  int32_t function;
  Facts captures;

  friend bool operator==(const ClosureFact&, const ClosureFact&) = default;
};

// Such as "float32[batch,3]", "sequence<int64[?]>" or "optional<float32[2]>".
std::string to_string(const Fact& fact);

}  // namespace troupe::core
