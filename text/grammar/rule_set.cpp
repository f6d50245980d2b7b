#include "text/grammar/rule_set.hpp"

#include <functional>
#include <unordered_map>
#include <unordered_set>

namespace troupe::core::masking {
namespace {

bool is_passable(const Rule::Edge& edge) {
  return !edge.callee || edge.callee->matches_something();
}

bool may_read_nothing(const Rule::Edge& edge) {
  return edge.callee && edge.callee->matches_empty;
}

// For each state, the fewest edges of that kind that lead to an end.
std::vector<int32_t> distances_to_end(const Rule& rule, bool (*counts)(const Rule::Edge&)) {
  std::vector<int32_t> distances(rule.states.size(), kUnbounded);
  std::vector<std::vector<int32_t>> sources(rule.states.size());
  std::vector<int32_t> reached;
  for (int32_t state = 0; state < std::ssize(rule.states); ++state) {
    for (const Rule::Edge& edge : rule.states[state].edges)
      if (counts(edge)) sources[edge.target].push_back(state);
    if (!rule.states[state].is_end) continue;
    distances[state] = 0;
    reached.push_back(state);
  }
  for (size_t index = 0; index < reached.size(); ++index) {
    for (const int32_t source : sources[reached[index]]) {
      if (distances[source] != kUnbounded) continue;
      distances[source] = distances[reached[index]] + 1;
      reached.push_back(source);
    }
  }
  return distances;
}

}  // namespace

Rule& RuleSet::add() {
  budget_.spend(4 * Budget::kAllocation);
  return rules_.emplace_back();
}

const Rule* RuleSet::borrow(std::shared_ptr<const Rule> rule) {
  return borrowed_.emplace_back(std::move(rule)).get();
}

Rule* RuleSet::bytes(std::string_view text) {
  budget_.spend(std::ssize(text) * Budget::kAllocation);
  Rule& rule = add();
  for (const char byte : text) {
    const int32_t next = rule.add_state();
    rule.add_bytes(next - 1, next, byte, byte);
  }
  rule.states.back().is_end = true;
  return &rule;
}

const Rule* RuleSet::sequence(const std::vector<const Rule*>& parts) {
  Rule& rule = add();
  for (const Rule* part : parts) {
    const int32_t next = rule.add_state();
    rule.add_call(next - 1, next, part);
  }
  rule.states.back().is_end = true;
  return &rule;
}

const Rule* RuleSet::one_of(const std::vector<const Rule*>& choices) {
  Rule& rule = add();
  const int32_t end = rule.add_state();
  rule.states[end].is_end = true;
  for (const Rule* choice : choices) rule.add_call(0, end, choice);
  return &rule;
}

// Each rule is taken to match nothing until it is shown to, which settles recursive ones too.
void RuleSet::finish() {
  std::unordered_map<const Rule*, std::vector<Rule*>> callers;
  std::deque<Rule*> queue;
  for (Rule& rule : rules_) {
    queue.push_back(&rule);
    for (const Rule::State& state : rule.states)
      for (const Rule::Edge& edge : state.edges)
        if (edge.callee) callers[edge.callee].push_back(&rule);
  }

  std::unordered_set<const Rule*> queued(queue.begin(), queue.end());
  for (; !queue.empty(); queue.pop_front()) {
    Rule& rule = *queue.front();
    queued.erase(&rule);
    const std::pair before(rule.matches_something(), rule.matches_empty);
    measure(rule);
    if (before == std::pair(rule.matches_something(), rule.matches_empty)) continue;
    for (Rule* caller : callers[&rule])
      if (queued.insert(caller).second) queue.push_back(caller);
  }

  for (Rule& rule : rules_)
    for (Rule::State& state : rule.states) std::erase_if(state.edges, std::not_fn(is_passable));
}

void RuleSet::measure(Rule& rule) {
  const int64_t states = std::ssize(rule.states);
  int64_t size = states;
  for (const Rule::State& state : rule.states) size += std::ssize(state.edges);
  budget_.spend(size * (int64_t{rule.least} + 2));

  std::vector<int32_t> needed = distances_to_end(rule, is_passable);
  needed.insert(needed.begin(), rule.least * states, kUnbounded);
  for (int64_t count = rule.least - 1; count >= 0; --count) {
    for (int64_t state = 0; state < states; ++state) {
      int32_t& fewest = needed[count * states + state];
      for (const Rule::Edge& edge : rule.states[state].edges) {
        const int32_t rest = needed[(count + 1) * states + edge.target];
        if (rest != kUnbounded && is_passable(edge)) fewest = std::min(fewest, rest + 1);
      }
    }
  }
  rule.edges_needed = std::move(needed);
  rule.matches_empty = rule.least == 0 && distances_to_end(rule, may_read_nothing)[0] != kUnbounded;
}

}  // namespace troupe::core::masking
