#pragma once

#include <cstdint>
#include <vector>

#include "generation/exported/position_graph.hpp"

namespace troupe::core {

// Some decoders compute a token's keys from the length of the whole sequence: LongRoPE changes its
// rotary tables at one length, and dynamic NTK scaling at each beyond some. A regime is a run of
// lengths over which such settings stay the same, and a KV cache is good only within its regime.
class LengthRegimes {
 public:
  struct Span {
    int64_t first;
    int64_t last;
  };

  // For sequences of up to `longest` tokens.
  LengthRegimes(const Program& program, const Decoder& decoder, int64_t longest);

  const PositionGraph& graph() const { return graph_; }
  bool are_several() const { return !settings_.empty(); }
  // The regime of this length, as far as `most`.
  Span around(int64_t length, int64_t most) const;

 private:
  PositionGraph graph_;
  std::vector<PositionGraph::Id> settings_;
};

}  // namespace troupe::core
