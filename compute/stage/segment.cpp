#include "compute/stage/segment.hpp"

#include <algorithm>

#include "compute/stage/bound_segment.hpp"

namespace troupe::core {
namespace {

// A long segment keeps fewer, since each is larger.
size_t most_signatures(size_t invocations) {
  constexpr size_t kMostBoundInvocations = 20'000;
  return std::clamp<size_t>(kMostBoundInvocations / invocations, 8, 64);
}

}  // namespace

Segment::Segment(std::vector<Operand> operands, std::vector<Invocation> invocations)
    : operands_(std::move(operands)),
      invocations_(std::move(invocations)),
      last_invocations_(operands_.size(), -1),
      decides_shapes_(operands_.size()) {
  for (int32_t index = static_cast<int32_t>(invocations_.size()) - 1; index >= 0; --index) {
    const Invocation& invocation = invocations_[index];
    bool result_decides_shapes = false;
    for (int32_t output : invocation.outputs) {
      last_invocations_[output] = std::max(last_invocations_[output], index);
      result_decides_shapes |= decides_shapes_[output] && !invocation.kernel.has(kReadsOnlyShapes);
    }
    for (size_t i = 0; i < invocation.inputs.size(); ++i) {
      const int32_t input = invocation.inputs[i];
      last_invocations_[input] = std::max(last_invocations_[input], index);
      if (result_decides_shapes || invocation.kernel.shape_depends_on(i))
        decides_shapes_[input] = true;
    }
  }
}

std::shared_ptr<const BoundSegment> Segment::bound_to(const Value* frame, Tally& tally) const {
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(remembered_, [&](const auto& known) { return known->fits(frame); });
    if (found != remembered_.end()) {
      std::rotate(remembered_.begin(), found, found + 1);
      return remembered_.front();
    }
  }
  auto bound = std::make_shared<const BoundSegment>(*this, frame, tally);
  std::shared_ptr<const BoundSegment> evicted;  // freed outside the lock
  const std::scoped_lock lock(mutex_);
  if (remembered_.size() == most_signatures(invocations_.size())) {
    evicted = std::move(remembered_.back());
    remembered_.pop_back();
  }
  remembered_.insert(remembered_.begin(), bound);
  return bound;
}

void rethrow_at(const Node& node) {
  const auto placed = [&](ErrorKind kind, std::string_view reason) {
    return Error(kind, fmt::format("{}: {}\n  in:   {}", node, reason, node.scope));
  };
  try {
    throw;
  } catch (const Error& error) {
    throw placed(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    throw placed(ErrorKind::kLimit, "out of memory");
  } catch (const std::exception& error) {
    throw placed(ErrorKind::kModel, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace troupe::core
