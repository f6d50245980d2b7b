#pragma once

#include <map>

#include "generation/exported/cached_attention.hpp"
#include "generation/exported/position_graph.hpp"

namespace troupe::core {

// Finds out what a decoder's arithmetic on lengths comes to, by running it with the real kernels:
// for one token and several, at the start, at the end of the context, and around a window's edge.
class PositionProbes {
 public:
  PositionProbes(const Program& analysed, const Decoder& decoder, int64_t context)
      : graph_(analysed, decoder), context_(std::min(context, PositionGraph::kLongestProbe)) {}

  bool follows_from_lengths(VariableId id) const {
    return graph_[graph_.of_variable(id)].source == PositionGraph::Source::kLengths;
  }

  // If the integers are the new tokens' positions plus a constant, that constant.
  std::optional<int64_t> offset_from_positions(VariableId id) const;

  // If the masks only hide later keys, 0. If they also hide all but the last so many, that number.
  std::optional<int64_t> window_of(const CachedAttention& attention);

 private:
  struct Probe {
    int64_t length;
    int64_t step;
  };

  std::vector<Probe> probes(int64_t window) const;
  std::vector<Tensor> evaluate(const std::vector<VariableId>& ids, Probe probe) const;
  // As [step, length]. Nothing if the masks do more than hide keys, or differ by head.
  std::optional<std::vector<bool>> seen_keys(const CachedAttention& attention, Probe probe) const;
  std::optional<int64_t> find_window(const CachedAttention& attention) const;

  PositionGraph graph_;
  int64_t context_;
  std::map<std::vector<VariableId>, std::optional<int64_t>> windows_;  // layers share their masks
};

}  // namespace troupe::core
