#pragma once

#include <string_view>

#include "text/grammar/automaton.hpp"

namespace troupe::core::masking {

// The texts in which the regular expression is found: it needs ^ and $ to match a whole one.
Automaton automaton_of_pattern(std::string_view pattern, Budget& budget);

}  // namespace troupe::core::masking
