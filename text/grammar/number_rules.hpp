#pragma once

#include <limits>

#include "text/grammar/text_rules.hpp"

namespace troupe::core::masking {

// Both ends belong to it. A long double holds every 64-bit integer, and has room between doubles.
struct Interval {
  static constexpr long double kInfinity = std::numeric_limits<long double>::infinity();

  long double low = -kInfinity;
  long double high = kInfinity;

  bool contains(long double number) const { return low <= number && number <= high; }
  Interval operator&(const Interval& other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
  auto operator<=>(const Interval&) const = default;
};

// JSON's numbers in an interval. They are still in it when they have been read as doubles.
const Rule* number_rule(Interval interval, bool is_integer, RuleSet& rules, TextRules& texts);

}  // namespace troupe::core::masking
