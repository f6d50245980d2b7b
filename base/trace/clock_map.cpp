#include "base/trace/clock_map.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::core {
namespace {

// Two quartz clocks part by no more than about one part in so many.
constexpr int64_t kDriftDivisor = 10'000;

// Whether `a` tells more about the time of `b` than `b` itself does.
bool outdoes(const ClockReading& a, const ClockReading& b) {
  return a.error() + std::abs(a.asked - b.asked) / kDriftDivisor <= b.error();
}

}  // namespace

void ClockMap::add(const ClockReading& reading) {
  if (!readings_.empty() &&
      (reading.read <= readings_.back().read || outdoes(readings_.back(), reading)))
    return;
  while (!readings_.empty() && outdoes(reading, readings_.back())) readings_.pop_back();
  readings_.push_back(reading);
}

void ClockMap::hold_back(Nanoseconds local, Nanoseconds earliest) {
  if ((*this)(local) < earliest) holds_.push_back({local, earliest});
}

Nanoseconds ClockMap::operator()(Nanoseconds local) const {
  const Nanoseconds estimate = local + offset_at(local);
  const auto next = std::ranges::upper_bound(holds_, local, {}, &Hold::local);
  if (next == holds_.begin()) return estimate;
  // A hold wears off, or the errors of a long trace would add up.
  const Hold& hold = *std::prev(next);
  const Nanoseconds since = local - hold.local;
  return std::max(estimate, hold.earliest + since - since / kDriftDivisor);
}

Nanoseconds ClockMap::error() const {
  return readings_.empty() ? 0 : std::ranges::max(readings_, {}, &ClockReading::error).error();
}

Nanoseconds ClockMap::offset_at(Nanoseconds local) const {
  if (readings_.empty()) return 0;
  const auto after = std::ranges::upper_bound(readings_, local, {}, &ClockReading::read);
  if (after == readings_.begin()) return after->offset();
  const ClockReading& before = *std::prev(after);
  if (after == readings_.end()) return before.offset();
  const double share = static_cast<double>(local - before.read) / (after->read - before.read);
  return before.offset() + std::llround(share * (after->offset() - before.offset()));
}

}  // namespace troupe::core
