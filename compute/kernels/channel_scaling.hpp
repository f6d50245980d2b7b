#pragma once

#include <cstdint>

namespace troupe::core {

// A product and then a sum, each rounded, with one number for each channel. Either may be null.
struct ChannelScaling {
  const float* factors = nullptr;
  const float* shifts = nullptr;

  ChannelScaling from(int64_t channel) const {
    return {factors != nullptr ? factors + channel : nullptr,
            shifts != nullptr ? shifts + channel : nullptr};
  }
};

}  // namespace troupe::core
