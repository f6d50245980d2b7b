#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <variant>

// How the pieces of a kernel share one of its values.
namespace troupe::core {

using Axis = int64_t;

// Each piece reads, or makes, all of it.
struct Whole {
  auto operator<=>(const Whole&) const = default;
};

// Each piece has its own slice.
struct Along {
  Axis axis;
  auto operator<=>(const Along&) const = default;
};

// Each piece has its own slice of a packed matrix, whose layout hides the axes.
enum class Packed { kByColumns, kByRows };

// One of a list of inputs, such as a matrix for each head. Each piece takes its own run of them.
struct Listed {
  int64_t index;
  int64_t count;
  auto operator<=>(const Listed&) const = default;
};

// The pieces' outputs are partial, and an all-reduce adds them up.
enum class Reduced {
  kPartialSum,
  kAddedToTotal,  // an input, such as a bias, that waits for the all-reduce
};

// An input that each piece works out for itself.
enum class PerPiece {
  kOwnRows,      // indices, of which it looks up those that it holds
  kOutputShape,  // of a Reshape
  kCopy,         // a parameter of which each worker has its own
};

using Split = std::variant<Whole, Along, Packed, Listed, Reduced, PerPiece>;

inline std::optional<Axis> axis_of(const Split& split) {
  const auto* along = std::get_if<Along>(&split);
  return along != nullptr ? std::optional(along->axis) : std::nullopt;
}

inline bool is_sliced(const Split& split) {
  return std::holds_alternative<Along>(split) || std::holds_alternative<Packed>(split);
}

}  // namespace troupe::core
