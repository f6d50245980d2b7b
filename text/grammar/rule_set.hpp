#pragma once

#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "text/grammar/budget.hpp"
#include "text/grammar/rule.hpp"

namespace troupe::core::masking {

// Makes and owns rules that call each other.
class RuleSet {
 public:
  // For the caller to fill in, at any time before finish().
  Rule& add();
  // A finished rule of another set, which this one then keeps alive.
  const Rule* borrow(std::shared_ptr<const Rule> rule);

  Rule* bytes(std::string_view text);
  const Rule* sequence(const std::vector<const Rule*>& parts);
  const Rule* one_of(const std::vector<const Rule*>& choices);

  // Removes each call of a rule that matches nothing, so that no path leads to a dead end.
  void finish();

  Budget& budget() { return budget_; }

 private:
  void measure(Rule& rule);

  std::deque<Rule> rules_;
  std::vector<std::shared_ptr<const Rule>> borrowed_;
  Budget budget_;
};

}  // namespace troupe::core::masking
