#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a user asks of a layout.
namespace troupe::core {

struct Pin {
  std::string nodes;   // a node's name, or a pattern with * and ?
  std::string worker;  // an address, or an index in the cluster's order
};

struct Placement {
  enum class Kind {
    kAuto,      // one worker, a pipeline, replicas or shards: whatever serves the goal best
    kPipeline,  // over all workers
    kTensor,    // products and heads sharded over all workers; without any, a pipeline
    kExperts,   // each layer's experts spread over the workers
    kRandom,    // every node anywhere: for tests
  };
  enum class Goal { kLatency, kThroughput };

  Kind kind = Kind::kAuto;
  uint64_t seed = 0;
  Goal goal = Goal::kLatency;
  std::vector<Pin> pins;

  // "auto", "pipeline", "tensor", "experts" or "random:SEED". Nothing for anything else.
  static std::optional<Placement> parse(std::string_view text);
};

}  // namespace troupe::core
