#include "compute/stage/segment.hpp"

#include <algorithm>

#include "compute/stage/schedule.hpp"

namespace troupe::core {
namespace {

// A long segment keeps fewer, since each is larger.
size_t most_schedules(size_t steps) {
  constexpr size_t kMostScheduledSteps = 20'000;
  return std::clamp<size_t>(kMostScheduledSteps / steps, 8, 64);
}

}  // namespace

Segment::Segment(std::vector<Operand> operands, std::vector<Step> steps)
    : operands_(std::move(operands)),
      steps_(std::move(steps)),
      last_steps_(operands_.size(), -1),
      decides_shapes_(operands_.size()) {
  for (int32_t index = static_cast<int32_t>(steps_.size()) - 1; index >= 0; --index) {
    const Step& step = steps_[index];
    bool result_decides_shapes = false;
    for (int32_t output : step.outputs) {
      last_steps_[output] = std::max(last_steps_[output], index);
      result_decides_shapes |= decides_shapes_[output] && !step.kernel.has(kReadsOnlyShapes);
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int32_t input = step.inputs[i];
      last_steps_[input] = std::max(last_steps_[input], index);
      if (result_decides_shapes || step.kernel.shape_depends_on(i)) decides_shapes_[input] = true;
    }
  }
}

std::shared_ptr<const Schedule> Segment::schedule_for(const Value* frame, Tally& tally) const {
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(schedules_, [&](const auto& known) { return known->fits(frame); });
    if (found != schedules_.end()) {
      std::rotate(schedules_.begin(), found, found + 1);
      return schedules_.front();
    }
  }
  auto schedule = std::make_shared<const Schedule>(*this, frame, tally);
  std::shared_ptr<const Schedule> evicted;  // freed outside the lock
  const std::scoped_lock lock(mutex_);
  if (schedules_.size() == most_schedules(steps_.size())) {
    evicted = std::move(schedules_.back());
    schedules_.pop_back();
  }
  schedules_.insert(schedules_.begin(), schedule);
  return schedule;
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
