#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "base/function_ref.hpp"
#include "compute/stage/segment.hpp"

namespace troupe::core {

class Recorder;

// How a segment runs for one signature: every shape is known, arithmetic on sizes is already done,
// and tensors that stay inside have their place in one arena.
class BoundSegment {
 public:
  // What a kernel costs before it does any work, in arithmetic operations.
  static constexpr double kLaunchCost = 200;

  BoundSegment(const Segment& segment, const Value* frame, Tally& tally);

  bool fits(const Value* frame) const {
    for (const Expected& expected : signature_) {
      const Tensor& tensor = frame[expected.slot].tensor();
      const bool same = expected.is_plain_tensor ? tensor && tensor.type() == expected.type &&
                                                       tensor.shape() == expected.shape
                                                 : expected.fits_otherwise(frame[expected.slot]);
      if (!same) return false;
    }
    return true;
  }

  // Leaves in the frame what lives on, and nothing else. Before each long kernel it calls `poll`,
  // which may throw. Kernels are timed if there is a recorder.
  void run(Value* frame, FunctionRef<void()> poll, Recorder* recorder) const;

  double cost() const { return cost_; }
  int64_t launches() const { return launches_; }
  size_t arena_bytes() const { return arena_bytes_; }

 private:
  class Binder;
  static constexpr size_t kOwnBuffer = SIZE_MAX;

  struct Expected {
    int32_t slot;
    bool is_plain_tensor;
    FactKind kind;
    ElementType type;
    Shape shape;
    Tensor elements;

    bool fits_otherwise(const Value& value) const;
  };

  struct Input {
    Value* constant;  // null if it is in the frame
    int32_t slot;
  };

  struct Output {
    int32_t slot;
    ElementType type;
    Shape shape;
    size_t offset = kOwnBuffer;
  };

  struct Action {
    enum class Kind : uint8_t {
      kCopy,      // known values into their slots; possibly none
      kView,      // input 0 under another shape
      kAllocate,  // the outputs have no elements
      kLaunch,
      kLaunchToMake,  // the kernel makes its outputs
    };
    // What output 0 takes over from input 0, if that turns out to be held alone.
    enum class Reuse : uint8_t { kNothing, kTensor, kRoomAfter };

    const Segment::Invocation* invocation;
    Kind kind;
    Reuse reuse = Reuse::kNothing;
    bool widens = false;
    bool is_long = false;
    uint64_t dying = 0;
    std::vector<Input> inputs;
    std::vector<Output> outputs;
    std::vector<int32_t> releases;  // slots
  };

  static void perform(const Action& action, Value* frame, std::byte* arena, Value** pointers);

  std::vector<Expected> signature_;
  std::vector<Action> actions_;
  std::deque<Value> constants_;
  size_t most_operands_ = 0;
  size_t arena_bytes_ = 0;
  double cost_ = 0;
  int64_t launches_ = 0;
};

}  // namespace troupe::core
