#include "text/grammar/pattern.hpp"

#include <algorithm>

#include "text/grammar/pattern_parser.hpp"
#include "text/grammar/rule.hpp"

namespace troupe::core::masking {
namespace {

// Thompson's construction, made deterministic by following sets of its nodes.
class PatternGraph {
 public:
  PatternGraph(const Pattern& pattern, Budget& budget) : budget_(budget) {
    add({Kind::kCharacter, {kFound}, &anything_});
    const int32_t skipping = add({Kind::kCharacter, {}, &anything_});
    start_ = add({Kind::kChoice, {skipping, add(pattern, kFound)}});
    nodes_[skipping].next = {start_};
  }

  Automaton automaton() {
    Automaton::Cuts cuts;
    for (const Node& node : nodes_) {
      if (node.kind != Kind::kCharacter) continue;
      budget_.spend(std::ssize(node.characters->ranges()));
      for (const auto [first, last] : node.characters->ranges()) cuts.insert({first, last + 1});
    }
    // The second says whether no character has been read.
    using Key = std::pair<Nodes, bool>;
    const auto next = [&](const Key& key, char32_t character) -> std::optional<Key> {
      budget_.spend(std::ssize(key.first));
      Nodes targets;
      for (const int32_t index : key.first)
        if (nodes_[index].kind == Kind::kCharacter && nodes_[index].characters->contains(character))
          targets.push_back(nodes_[index].next[0]);
      if (targets.empty()) return std::nullopt;
      return Key(closure(std::move(targets), {}), false);
    };
    const auto is_end = [&](const Key& key) {
      return closure(key.first, {.is_start = key.second, .is_end = true}) == Nodes{kFound};
    };
    const Key start(closure({start_}, {.is_start = true}), true);
    return Automaton::explore(start, std::move(cuts), next, is_end, budget_);
  }

 private:
  using Kind = Pattern::Kind;
  using Nodes = std::vector<int32_t>;
  static constexpr int32_t kFound = 0;

  struct Node {
    Kind kind;  // a character, a choice, the start or the end
    Nodes next;
    const CharacterSet* characters = nullptr;
    int64_t last_visit = 0;
  };
  struct Position {
    bool is_start = false;
    bool is_end = false;
  };

  int32_t add(Node node) {
    nodes_.push_back(std::move(node));
    return static_cast<int32_t>(nodes_.size() - 1);
  }

  // Returns the node from which the pattern leads to `next`.
  int32_t add(const Pattern& pattern, int32_t next) {
    budget_.spend(2 * Budget::kAllocation);
    switch (pattern.kind) {
      case Kind::kSequence:
        for (auto part = pattern.parts.rbegin(); part != pattern.parts.rend(); ++part)
          next = add(*part, next);
        return next;
      case Kind::kChoice: {
        Nodes starts;
        for (const Pattern& part : pattern.parts) starts.push_back(add(part, next));
        return add({Kind::kChoice, std::move(starts)});
      }
      case Kind::kRepeat:
        return add_repeat(pattern, next);
      case Kind::kAhead:
      case Kind::kNotAhead:
        throw InputError("a lookahead is supported only right after a first ^");
      default:
        return add({pattern.kind, {next}, &pattern.characters});
    }
  }

  int32_t add_repeat(const Pattern& repeat, int32_t next) {
    const Pattern& part = repeat.parts[0];
    int32_t start = next;
    if (repeat.most == kUnbounded) {
      start = add({Kind::kChoice, {}});
      const int32_t again = add(part, start);
      nodes_[start].next = {again, next};
    } else {
      for (int32_t count = repeat.least; count < repeat.most; ++count)
        start = add({Kind::kChoice, {add(part, start), next}});
    }
    for (int32_t count = 0; count < repeat.least; ++count) start = add(part, start);
    return start;
  }

  // The nodes that wait for a character or for the end, reached from these without one.
  Nodes closure(Nodes pending, Position position) {
    ++visits_;
    Nodes waiting;
    while (!pending.empty()) {
      budget_.spend(2);
      const int32_t index = pending.back();
      pending.pop_back();
      if (index == kFound) return {kFound};
      Node& node = nodes_[index];
      if (std::exchange(node.last_visit, visits_) == visits_) continue;
      if (node.kind == Kind::kCharacter || (node.kind == Kind::kEnd && !position.is_end)) {
        waiting.push_back(index);
      } else if (node.kind != Kind::kStart || position.is_start) {
        pending.insert(pending.end(), node.next.begin(), node.next.end());
      }
    }
    std::ranges::sort(waiting);
    return waiting;
  }

  Budget& budget_;
  const CharacterSet anything_ = CharacterSet::all();
  std::vector<Node> nodes_;
  int32_t start_;
  int64_t visits_ = 0;
};

}  // namespace

// Lookaheads at the start, as in zod's pattern for an address, are conditions on the whole text.
Automaton automaton_of_pattern(std::string_view text, Budget& budget) {
  using Kind = Pattern::Kind;
  Pattern pattern = parse_pattern(text, budget);
  std::vector<Automaton> conditions;
  if (!pattern.parts.empty() && pattern.parts[0].kind == Kind::kStart) {
    for (size_t index = 1; index < pattern.parts.size(); ++index) {
      Pattern& part = pattern.parts[index];
      if (part.kind != Kind::kAhead && part.kind != Kind::kNotAhead) break;
      const Pattern anchored{Kind::kSequence, {{Kind::kStart}, std::move(part.parts[0])}};
      const Automaton ahead = PatternGraph(anchored, budget).automaton();
      conditions.push_back(part.kind == Kind::kAhead ? ahead : ahead.complement(budget));
      part = {Kind::kSequence};
    }
  }
  Automaton automaton = PatternGraph(pattern, budget).automaton();
  for (const Automaton& condition : conditions)
    automaton = automaton.intersection(condition, budget);
  return automaton;
}

}  // namespace troupe::core::masking
