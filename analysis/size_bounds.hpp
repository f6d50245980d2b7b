#pragma once

#include <map>
#include <set>
#include <string>

#include "analysis/size_promises.hpp"
#include "compute/kernel.hpp"
#include "graph/size_range.hpp"

namespace troupe::core {

// Symbols follow the arithmetic of unbounded integers, while tensors wrap; and a Reshape reads a
// size of 0 as "copy". Each step that relies on a size's bounds is proved here, or becomes a
// promise that requests are checked against, or is given up.
class SizeBounds {
 public:
  // Only formulas in the symbols of `checked_inputs` can become promises.
  explicit SizeBounds(const Facts& checked_inputs = {});

  // The kernel's shape rule, as far as the bounds bear it out.
  Facts infer(const Operation& operation, const Kernel& kernel, InputFacts in);

  const SizePromises& promises() const { return promises_; }

 private:
  bool holds(const SizePromise& wanted);
  void forget_what_may_wrap(Fact& output, InputFacts in);
  Fact reshaped_at_its_word(const Fact& cautious, InputFacts in);

  std::set<std::string> checked_symbols_;
  std::map<std::string, SizeRange> named_sizes_;
  SizePromises promises_;
};

}  // namespace troupe::core
