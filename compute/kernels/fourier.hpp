#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/tensor.hpp"

namespace troupe::core {

// The forward discrete Fourier transform of one length, any at all, in O(n log n).
class FourierPlan {
 public:
  using Complex = std::complex<double>;

  explicit FourierPlan(int64_t length);  // at least 1

  // How many numbers transform() works in.
  int64_t room() const { return padded_ ? padded_->room() : 2 * length_; }
  // The signal is the first `length` of room() numbers, and its spectrum takes its place.
  void transform(Complex* numbers) const;

 private:
  void prepare_chirp();
  void transform_by_radices(Complex* numbers) const;
  void transform_by_chirp(Complex* numbers) const;

  int64_t length_;
  std::vector<int64_t> radices_;
  Tensor roots_;  // of unity; or the chirp, for a length with a large prime factor
  std::unique_ptr<FourierPlan> padded_;
  Tensor chirp_spectrum_;
};

}  // namespace troupe::core
