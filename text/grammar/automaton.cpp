#include "text/grammar/automaton.hpp"

#include <algorithm>

namespace troupe::core::masking {

Automaton Automaton::any_text() {
  Automaton automaton;
  automaton.cuts_ = {0};
  automaton.targets_ = {0};
  automaton.ends_ = {true};
  return automaton;
}

Automaton Automaton::one_of(const std::vector<std::u32string>& texts, Budget& budget) {
  std::map<std::pair<size_t, char32_t>, size_t> children;
  std::set<size_t> ends;
  Cuts cuts;
  for (const std::u32string& text : texts) {
    budget.spend(std::ssize(text) * Budget::kAllocation);
    size_t node = 0;
    for (const char32_t character : text) {
      cuts.insert({character, character + 1});
      node = children.try_emplace({node, character}, children.size() + 1).first->second;
    }
    ends.insert(node);
  }
  const auto child_of = [&](size_t node, char32_t character) {
    const auto child = children.find({node, character});
    return child == children.end() ? std::nullopt : std::optional(child->second);
  };
  const auto ends_text = [&](size_t node) { return ends.contains(node); };
  return explore(size_t{0}, std::move(cuts), child_of, ends_text, budget);
}

Automaton Automaton::intersection(const Automaton& other, Budget& budget) const {
  using Pair = std::pair<int32_t, int32_t>;
  Cuts cuts(cuts_.begin(), cuts_.end());
  cuts.insert(other.cuts_.begin(), other.cuts_.end());
  const auto next_of_both = [&](Pair from, char32_t character) {
    const Pair to(next(from.first, character), other.next(from.second, character));
    return to.first == kNone || to.second == kNone ? std::nullopt : std::optional(to);
  };
  const auto both_end = [&](Pair pair) { return is_end(pair.first) && other.is_end(pair.second); };
  return explore(Pair(0, 0), std::move(cuts), next_of_both, both_end, budget);
}

Automaton Automaton::complement(Budget& budget) const {
  return explore(
      0, Cuts(cuts_.begin(), cuts_.end()),
      [&](int32_t state, char32_t character) { return std::optional(next(state, character)); },
      [&](int32_t state) { return !is_end(state); }, budget);
}

std::map<int32_t, CharacterSet> Automaton::edges(int32_t state) const {
  std::map<int32_t, std::vector<CharacterSet::Range>> ranges;
  for (size_t cut = 0; cut < cuts_.size(); ++cut) {
    const int32_t target = targets_[state * cuts_.size() + cut];
    const char32_t last = cut + 1 < cuts_.size() ? cuts_[cut + 1] - 1 : kLastCharacter;
    if (target != kNone) ranges[target].push_back({cuts_[cut], last});
  }
  return {ranges.begin(), ranges.end()};
}

bool Automaton::matches(std::u32string_view text) const {
  int32_t state = 0;
  for (const char32_t character : text) state = next(state, character);
  return is_end(state);
}

int32_t Automaton::next(int32_t state, char32_t character) const {
  if (state == kNone) return kNone;
  const size_t cut = std::ranges::upper_bound(cuts_, character) - cuts_.begin() - 1;
  return targets_[state * cuts_.size() + cut];
}

}  // namespace troupe::core::masking
