#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"

namespace troupe::core {

struct SizeRange;

// An integer as analysis knows it: a constant, a polynomial in symbols, or unknown. Symbols stand
// for sizes, so none is negative. Arithmetic that overflows or grows unwieldy gives unknown.
class Dim {
 public:
  Dim() = default;  // unknown
  Dim(int64_t constant) : constant_(constant), known_(true) {}
  static Dim unknown() { return {}; }
  static Dim symbol(std::string_view name);

  bool is_unknown() const { return !known_; }
  bool is_constant() const { return known_ && !terms_; }
  bool is(int64_t constant) const { return is_constant() && constant_ == constant; }
  int64_t constant() const;                        // only if is_constant()
  std::optional<std::string> symbol_name() const;  // if it is one symbol and nothing more
  std::vector<std::string> symbols() const;

  // These are true only where it is certain.
  bool is_nonnegative() const;
  bool is_negative() const;

  // With each symbol replaced.
  Dim substitute(FunctionRef<Dim(const std::string&)> replacement) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_div(const Dim& a, const Dim& b);  // unknown for a zero divisor
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  // The size that two sizes broadcast to, supposing that they do.
  friend Dim broadcast(const Dim& a, const Dim& b);

  // The same knowledge, so unknown equals unknown. Shape rules want same() or differ().
  friend bool operator==(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);
  friend SizeRange range_of(const Dim& size, FunctionRef<SizeRange(const std::string&)> of_symbol);

 private:
  struct Atom;
  struct Term;
  struct Algebra;

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;  // added to constant_; never empty
  bool known_ = false;
};

// Certainly equal, and certainly unequal: both may be false.
bool same(const Dim& a, const Dim& b);
bool differ(const Dim& a, const Dim& b);
// Certainly a <= b.
bool at_most(const Dim& a, const Dim& b);

Dim ceil_div(const Dim& a, const Dim& b);  // for a positive divisor
// The more telling of two descriptions of one size.
Dim better(const Dim& a, const Dim& b);

}  // namespace troupe::core
