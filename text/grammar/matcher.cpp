#include "text/grammar/matcher.hpp"

#include <set>
#include <utility>

#include "base/error.hpp"

namespace troupe::core::masking {
namespace {

// In place of a set of callers: the root has none, and those of a rule that starts at this position
// are still being collected.
constexpr int32_t kNoCallers = -1;
constexpr int32_t kCalledHere = -2;

constexpr size_t kMostStates = 2048;
constexpr size_t kMostRememberedItems = 200'000;
// A unit is a look at one edge.
constexpr size_t kMostWorkInStep = 20'000'000;
constexpr size_t kWorkOfItem = 32;
constexpr size_t kWorkOfState = 512;

template <class T>
void make_set(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

Matcher::Matcher(const Rule& root, ControlEdges controls)
    : root_(&root), controls_(std::move(controls)) {
  state_of({});  // kDead
}

Matcher::State Matcher::start() {
  return state_of({{root_, 0, 0, kNoCallers}});
}

Matcher::State Matcher::after_control(State state, int64_t token) {
  Items kernel;
  for (const Item& item : states_[state].readers)
    for (const ControlEdge& edge : control_edges(item))
      if (edge.token == token) kernel.push_back(item.after_edge_to(edge.target));
  return state_of(std::move(kernel));
}

std::vector<int64_t> Matcher::control_tokens(State state) const {
  std::vector<int64_t> tokens;
  for (const Item& item : states_[state].readers)
    for (const ControlEdge& edge : control_edges(item)) tokens.push_back(edge.token);
  return tokens;
}

Matcher::State Matcher::begin_step(State state) {
  work_ = 0;
  if (states_.size() <= kMostStates && remembered_items_ <= kMostRememberedItems) return state;
  Items kernel = *states_[state].kernel;
  keep_only_callers_of(kernel);
  states_.clear();
  state_numbers_.clear();
  transitions_.clear();
  remembered_items_ = 0;
  ++epoch_;
  state_of({});  // kDead
  return state_of(std::move(kernel));
}

// Renumbers them. A set names only sets that were made before it.
void Matcher::keep_only_callers_of(Items& kernel) {
  std::vector<bool> is_needed(caller_sets_.size());
  const auto need_callers_of = [&](const Items& items) {
    for (const Item& item : items)
      if (item.callers != kNoCallers) is_needed[item.callers] = true;
  };
  need_callers_of(kernel);
  for (size_t old = caller_sets_.size(); old-- > 0;)
    if (is_needed[old]) need_callers_of(*caller_sets_[old]);

  const auto old_owner = std::exchange(caller_set_numbers_, {});
  const auto old_sets = std::exchange(caller_sets_, {});
  std::vector<int32_t> numbers(old_sets.size());
  const auto renumbered = [&](Items items) {
    for (Item& item : items)
      if (item.callers != kNoCallers) item.callers = numbers[item.callers];
    return items;
  };
  for (size_t old = 0; old < old_sets.size(); ++old)
    if (is_needed[old]) numbers[old] = caller_set_of(renumbered(*old_sets[old]));
  kernel = renumbered(kernel);
}

Matcher::State Matcher::state_of(Items kernel) {
  make_set(kernel);
  if (const auto known = state_numbers_.find(kernel); known != state_numbers_.end())
    return known->second;

  spend(kWorkOfState);
  Situation situation = situation_of(kernel);
  remembered_items_ += kernel.size() + situation.readers.size();
  const auto entry = state_numbers_.emplace(std::move(kernel), states_.size()).first;
  situation.kernel = &entry->first;
  states_.push_back(std::move(situation));
  transitions_.resize(states_.size() * kBytes, kUnknown);
  return entry->second;
}

Matcher::Situation Matcher::situation_of(const Items& kernel) {
  Situation situation{};
  Calls calls;
  std::set<Item> seen(kernel.begin(), kernel.end());
  Items pending = kernel;
  const auto reach = [&](const Item& item) {
    spend(kWorkOfItem);
    if (seen.insert(item).second) pending.push_back(item);
  };

  while (!pending.empty()) {
    const Item item = pending.back();
    pending.pop_back();
    if (item.rule->may_end(item.state, item.count)) {
      if (item.callers == kNoCallers) situation.may_end = true;
      if (item.callers >= 0) std::ranges::for_each(*caller_sets_[item.callers], reach);
    }
    bool reads = !control_edges(item).empty();
    for (const Rule::Edge& edge : item.rule->states[item.state].edges) {
      const Item after = item.after_edge_to(edge.target);
      if (!after.can_finish()) continue;
      if (!edge.callee) {
        reads = true;
        continue;
      }
      calls[edge.callee].push_back(after);
      reach({edge.callee, 0, 0, kCalledHere});
      if (edge.callee->matches_empty && edge.target != item.state) reach(after);
    }
    if (reads) situation.readers.push_back(item);
  }

  std::map<const Rule*, int32_t> known;
  for (Item& item : situation.readers)
    if (item.callers == kCalledHere) item.callers = callers_of(item.rule, calls, known);
  return situation;
}

int32_t Matcher::callers_of(const Rule* rule, Calls& calls, std::map<const Rule*, int32_t>& known) {
  if (const auto found = known.find(rule); found != known.end()) return found->second;
  Items callers = std::move(calls[rule]);
  for (Item& item : callers)
    if (item.callers == kCalledHere) item.callers = callers_of(item.rule, calls, known);
  return known[rule] = caller_set_of(std::move(callers));
}

int32_t Matcher::caller_set_of(Items callers) {
  make_set(callers);
  const auto [entry, is_new] =
      caller_set_numbers_.try_emplace(std::move(callers), caller_sets_.size());
  if (is_new) {
    caller_sets_.push_back(&entry->first);
    remembered_items_ += entry->first.size();
  }
  return entry->second;
}

// Fills in the neighbouring bytes too, as far as they take the same edges.
Matcher::State Matcher::add_transitions(State state, uint8_t byte) {
  Items kernel;
  int first = 0;
  int last = kBytes - 1;
  for (const Item& item : states_[state].readers) {
    if (!control_edges(item).empty()) continue;
    const std::vector<Rule::Edge>& edges = item.rule->states[item.state].edges;
    spend(edges.size());
    for (const Rule::Edge& edge : edges) {
      if (edge.callee) continue;
      if (edge.last < byte) {
        first = std::max(first, edge.last + 1);
      } else if (edge.first > byte) {
        last = std::min(last, edge.first - 1);
      } else {
        first = std::max<int>(first, edge.first);
        last = std::min<int>(last, edge.last);
        const Item after = item.after_edge_to(edge.target);
        if (after.can_finish()) kernel.push_back(after);
      }
    }
  }
  const State target = state_of(std::move(kernel));
  std::fill_n(&transitions_[state * kBytes + first], last - first + 1, target);
  return target;
}

const std::vector<ControlEdge>& Matcher::control_edges(const Item& item) const {
  static const std::vector<ControlEdge> none;
  if (item.rule->spelling.empty()) return none;
  const auto found = controls_.find({item.rule, item.state});
  return found == controls_.end() ? none : found->second;
}

void Matcher::spend(size_t work) {
  work_ += work;
  if (work_ > kMostWorkInStep)
    throw LimitError("the grammar takes over {} steps to follow for one token", kMostWorkInStep);
}

}  // namespace troupe::core::masking
