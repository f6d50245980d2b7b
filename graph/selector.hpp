#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "graph/program.hpp"

namespace troupe::core {

// The arm that a condition or an index chooses among `count`. Throws if it is neither, or is out
// of range.
size_t select_arm(CallKind kind, const Value& selector, size_t count);

// The same for any kind of call.
size_t select_arm(CallKind kind, const Value& selector, std::span<const Arm> arms);

// The arm, if the fact tells. Throws if choosing is certain to fail.
std::optional<size_t> known_arm(CallKind kind, const Fact& selector, size_t count);

}  // namespace troupe::core
