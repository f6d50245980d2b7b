#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "compute/kernel.hpp"
#include "graph/program.hpp"

namespace troupe::core {

class BoundSegment;

// What a stretch of execution did.
struct Tally {
  int64_t kernels = 0;     // launched
  int64_t inferences = 0;  // calls of a shape rule
};

// Consecutive kernels whose shapes all follow from one signature: the types and shapes of the
// values that come in, and the elements of the few that are sizes. It remembers what it worked out
// for the signatures that it saw last.
class Segment {
 public:
  static constexpr int32_t kNoSlot = -1;

  // A variable, as the segment sees it.
  struct Operand {
    int32_t slot = kNoSlot;  // in the frame; a constant has none
    Value constant;
    bool comes_in = false;
    bool is_keyed = false;  // its elements are part of the signature
    bool lives_on = false;  // something after the segment reads it
  };

  struct Invocation {
    const Node* node;
    const Kernel& kernel;
    std::vector<int32_t> inputs;  // operands
    std::vector<int32_t> outputs;
  };

  // Only the last invocation may be kMakesOutputs.
  Segment(std::vector<Operand> operands, std::vector<Invocation> invocations);

  const std::vector<Operand>& operands() const { return operands_; }
  const std::vector<Invocation>& invocations() const { return invocations_; }
  // The last invocation that reads or makes the operand.
  int32_t last_invocation(int32_t operand) const { return last_invocations_[operand]; }
  // Whether some shape depends on the operand's elements.
  bool decides_shapes(int32_t operand) const { return decides_shapes_[operand]; }

  // Safe from many threads. Throws, naming the node, if the frame's values do not fit a kernel.
  std::shared_ptr<const BoundSegment> bound_to(const Value* frame, Tally& tally) const;

 private:
  std::vector<Operand> operands_;
  std::vector<Invocation> invocations_;
  std::vector<int32_t> last_invocations_;
  std::vector<bool> decides_shapes_;

  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const BoundSegment>> remembered_;  // the latest used first
};

// Throws the exception that is being handled again, as an Error that names the node.
[[noreturn]] void rethrow_at(const Node& node);

}  // namespace troupe::core
