#pragma once

#include <map>

#include "text/grammar/automaton.hpp"
#include "text/grammar/rule_set.hpp"

namespace troupe::core::masking {

// Makes rules, which read bytes, for characters and texts.
class TextRules {
 public:
  enum class Form { kUtf8, kInJsonString };

  TextRules(RuleSet& rules, Form form) : rules_(rules), form_(form) {}

  const Rule* character(const CharacterSet& characters);
  // Each of its edges is one character, so that `least` and `most` bound the length.
  Rule* text(const Automaton& automaton);

 private:
  RuleSet& rules_;
  Form form_;
  std::map<CharacterSet, const Rule*> known_;
};

}  // namespace troupe::core::masking
