#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "text/grammar/budget.hpp"
#include "text/grammar/character_set.hpp"

namespace troupe::core::masking {

// A deterministic automaton over characters. It starts in state 0.
class Automaton {
 public:
  static constexpr int32_t kNone = -1;
  // The characters from one cut up to the next are all treated alike.
  using Cuts = std::set<char32_t>;

  // Has a state for each key that `next(key, character)`, an optional, reaches from `start`.
  template <class Key, class Next, class IsEnd>
  static Automaton explore(Key start, Cuts cuts, Next next, IsEnd is_end, Budget& budget);

  static Automaton any_text();
  static Automaton one_of(const std::vector<std::u32string>& texts, Budget& budget);
  Automaton intersection(const Automaton& other, Budget& budget) const;
  Automaton complement(Budget& budget) const;

  int32_t size() const { return static_cast<int32_t>(ends_.size()); }
  bool is_end(int32_t state) const { return state != kNone && ends_[state]; }
  // The characters that lead to each next state.
  std::map<int32_t, CharacterSet> edges(int32_t state) const;
  bool matches(std::u32string_view text) const;

 private:
  int32_t next(int32_t state, char32_t character) const;

  std::vector<char32_t> cuts_;
  std::vector<int32_t> targets_;  // for each state and cut
  std::vector<bool> ends_;
};

template <class Key, class Next, class IsEnd>
Automaton Automaton::explore(Key start, Cuts cuts, Next next, IsEnd is_end, Budget& budget) {
  cuts.insert(0);
  cuts.erase(kLastCharacter + 1);
  Automaton automaton;
  automaton.cuts_.assign(cuts.begin(), cuts.end());

  std::map<Key, int32_t> states{{std::move(start), 0}};
  std::vector<const Key*> keys{&states.begin()->first};
  for (size_t state = 0; state < keys.size(); ++state) {
    budget.spend(Budget::kAllocation + 2 * std::ssize(cuts));
    automaton.ends_.push_back(is_end(*keys[state]));
    for (const char32_t character : automaton.cuts_) {
      int32_t& target = automaton.targets_.emplace_back(kNone);
      std::optional<Key> key = next(*keys[state], character);
      if (!key) continue;
      const auto [entry, is_new] = states.try_emplace(std::move(*key), keys.size());
      if (is_new) keys.push_back(&entry->first);
      target = entry->second;
    }
  }
  return automaton;
}

}  // namespace troupe::core::masking
