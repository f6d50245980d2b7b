#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "graph/program.hpp"
#include "placement/sharding/piece.hpp"
#include "placement/sharding/split.hpp"

namespace troupe::core {

// Into how many equal parts a packed matrix can be cut. None if it is packed in an unknown way.
std::optional<int64_t> packed_extent(const Weight& packed, Packed split);

// Equal for weights that one recipe makes of the same stored ones.
std::string identity_of(const Weight& weight);

// Cuts weights without reading them. It cuts the stored weights beneath a recipe where it can, so
// that a worker is sent only what its piece needs. Equal slices are one object.
class WeightSlicer {
 public:
  using Pointer = std::shared_ptr<const Weight>;

  Pointer slice(const Pointer& weight, const Split& split, const Piece& piece);

 private:
  Pointer slice_packed(const Weight& packed, Packed split, const Piece& piece);
  Pointer slice_plain(const Pointer& weight, Axis axis, int64_t first, int64_t count,
                      int depth = 0);

  // By the weight's identity, how it is split, and the piece's first, end and units.
  std::map<std::tuple<std::string, Split, int64_t, int64_t, int64_t>, Pointer> slices_;
};

}  // namespace troupe::core
