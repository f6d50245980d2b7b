#pragma once

#include <cstdint>
#include <vector>

#include "base/memory.hpp"
#include "compute/kernels/window.hpp"

namespace troupe::core {

// One element's part in an interpolated value.
struct Sample {
  int64_t index;
  double weight;
};

using Samples = std::vector<Sample>;

// Makes samples of some axes into samples of those and one more, which has `size` elements.
void add_axis(Samples& samples, const Samples& along_axis, int64_t size);

// The weight of an element at a distance from the point of interest: a triangle, and Keys's cubic.
double linear_weight(double distance);
double cubic_weight(double distance, double coefficient);

// The samples of many outputs. They are worked out once and then serve every channel.
class SampleTable {
 public:
  void add_output(const Samples& samples);
  void clear();

  int64_t output_count() const { return std::ssize(starts_) - 1; }
  int64_t sample_count() const { return std::ssize(samples_); }

  // to[output] is the sum of weight * from[index], where each element is `depth` adjacent ones.
  // For float and double.
  template <class T>
  void interpolate(const T* from, T* to, Interval outputs, int64_t depth) const;
  template <class T>
  void interpolate(const T* from, T* to) const {
    interpolate(from, to, {0, output_count()}, 1);
  }
  // The largest term instead of the sum, or 0 if there is none. A weight of 0 reads nothing.
  template <class T>
  void take_largest(const T* from, T* to) const;

 private:
  Samples samples_;
  std::vector<int64_t> starts_ = {0};
  MemoryCharge charge_;
};

}  // namespace troupe::core
