#include "compute/kernels/winograd_guard.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kTaps = 9;

double norm_of(std::span<const float> weights) {
  double squares = 0;
  for (const double weight : weights) squares += weight * weight;
  return std::sqrt(squares);
}

// The weights that all filters have for one channel, each relative to its filter's norm. Filters
// of zeros give zeros by any method, and are left out.
class ChannelTaps {
 public:
  ChannelTaps(const Tensor& filters, std::span<const double> norms, int64_t channel)
      : filters_(filters), norms_(norms), channel_(channel) {}

  double root_mean_square() const {
    double squares = 0;
    for (size_t filter = 0; filter < norms_.size(); ++filter)
      if (norms_[filter] > 0) squares += std::pow(norm_of(taps_of(filter)) / norms_[filter], 2);
    return std::sqrt(squares / (kTaps * norms_.size()));
  }

  // With three taps out, a filter could miss a whole row or column of its window.
  bool all_filters_reach(double size) const {
    constexpr int64_t kMostTapsBelow = 2;
    for (size_t filter = 0; filter < norms_.size(); ++filter) {
      const auto is_below = [&](float tap) { return std::abs(tap) < size * norms_[filter]; };
      if (std::ranges::count_if(taps_of(filter), is_below) > kMostTapsBelow) return false;
    }
    return true;
  }

 private:
  std::span<const float> taps_of(int64_t filter) const {
    return filters_.elements<float>().subspan((filter * filters_.dim(1) + channel_) * kTaps, kTaps);
  }

  const Tensor& filters_;
  std::span<const double> norms_;
  int64_t channel_;
};

}  // namespace

void weigh_channels(const Tensor& filters, float* rows) {
  // The guard refuses inputs whose squares overflow. With these two, no product can overflow then.
  constexpr double kLeastGain = 0x1p-30;
  constexpr double kLargestNorm = 0x1p30;
  constexpr double kNegligibleShare = 0x1p-10;
  constexpr uint32_t kLastBits = 0b11;

  const int64_t channels = filters.dim(1);
  const int64_t size = channels * kTaps;
  std::vector<double> norms(filters.dim(0));
  for (int64_t filter = 0; filter < filters.dim(0); ++filter)
    norms[filter] = norm_of(filters.elements<float>().subspan(filter * size, size));
  const bool is_modest = std::ranges::all_of(norms, [](double n) { return n < kLargestNorm; });

  parallel_for(channels, 4.0 * kTaps * filters.dim(0), [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      const ChannelTaps taps(filters, norms, channel);
      const double gain = is_modest ? taps.root_mean_square() : 0;
      const bool is_read = gain > kLeastGain && taps.all_filters_reach(kNegligibleShare * gain);
      rows[channel] = std::max(gain, kLeastGain);
      rows[channels + channel] = std::bit_cast<float>(is_read ? kLastBits : 0);
    }
  });
}

}  // namespace troupe::core
