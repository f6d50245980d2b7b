#pragma once

#include <cstdint>
#include <string>

#include "graph/operation.hpp"

namespace troupe::core {

// What a troupe.NameSize says of one size.
struct NamedSize {
  // A few such sizes add up within int32, in which some decoders count their positions.
  static constexpr int64_t kMost = int64_t{1} << 28;

  explicit NamedSize(const Operation& operation)
      : name(operation.text("name")), least(operation.integer("least", 0)) {}

  std::string name;
  int64_t least;
};

}  // namespace troupe::core
