#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"
#include "graph/dim.hpp"

namespace troupe::core {

using Dims = std::vector<Dim>;

// A shape as analysis knows it. Default-constructed, even the rank is unknown, and everything but
// has_rank() and element_count() is a bug to ask.
class SymbolicShape {
 public:
  SymbolicShape() = default;
  SymbolicShape(Dims dims);
  SymbolicShape(const Shape& shape) : dims_(Dims(shape.begin(), shape.end())) {}
  static SymbolicShape scalar() { return Dims(); }
  static SymbolicShape of_rank(int64_t rank);

  bool has_rank() const { return dims_.has_value(); }
  const Dims& dims() const;
  int64_t rank() const { return std::ssize(dims()); }
  // A negative axis counts from the end; one out of range is the model's error.
  const Dim& operator[](int64_t axis) const { return dims()[normalize_axis(axis, rank())]; }

  Dim product(int64_t first, int64_t last) const;
  Dim element_count() const { return has_rank() ? product(0, rank()) : Dim::unknown(); }
  std::optional<Shape> concrete() const;

  friend bool operator==(const SymbolicShape&, const SymbolicShape&) = default;

 private:
  std::optional<Dims> dims_;
};

// Such as "[batch,?,3]", or "[...]" for an unknown rank.
std::string to_string(const SymbolicShape& shape);

// NumPy's rule. Throws where the shapes certainly do not broadcast.
SymbolicShape broadcast(const SymbolicShape& a, const SymbolicShape& b);
bool may_broadcast_to(const SymbolicShape& from, const SymbolicShape& to);
// Certainly the same shape.
bool same(const SymbolicShape& a, const SymbolicShape& b);
// What is true of both.
SymbolicShape join(const SymbolicShape& a, const SymbolicShape& b);

}  // namespace troupe::core
