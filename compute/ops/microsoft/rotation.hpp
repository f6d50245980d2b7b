#pragma once

#include "compute/kernel.hpp"

namespace troupe::core {

// Rotary embedding from tables of [position, pair], of which only the rows in use are widened.
class Rotation {
 public:
  explicit Rotation(bool interleaved);

  // Throws unless the tables fit each other and the heads. Gives their number of pairs.
  static Dim checked_pairs(const Fact& cosines, const Fact& sines, const Dim& head_size);

  struct TokenAngles {
    Tensor cosines;
    Tensor sines;
  };
  // `positions` is [batch, length]. With one element, it is where each sequence starts.
  static TokenAngles angles_at(const Tensor& positions, int64_t batch, int64_t length,
                               const Tensor& cosines, const Tensor& sines);

  // In float32. `x` is [batch, head, length, size], or [batch, length, head * size].
  Tensor applied(const Tensor& x, int64_t head_size, const TokenAngles& angles) const;

 private:
  Kernel kernel_;
};

}  // namespace troupe::core
