#include "compute/kernels/samples.hpp"

#include <algorithm>
#include <cmath>

#include "compute/kernels/strips.hpp"

namespace troupe::core {

void add_axis(Samples& samples, const Samples& along_axis, int64_t size) {
  const int64_t before = std::ssize(samples);
  const int64_t each = std::ssize(along_axis);
  if (each == 0) return samples.clear();
  samples.resize(before * each);
  // Backwards, so that no sample is overwritten before it is read.
  for (int64_t i = before - 1; i >= 0; --i) {
    const Sample outer = samples[i];
    for (int64_t j = 0; j < each; ++j)
      samples[i * each + j] = {outer.index * size + along_axis[j].index,
                               outer.weight * along_axis[j].weight};
  }
}

double linear_weight(double distance) {
  return std::max(1 - std::abs(distance), 0.0);
}

double cubic_weight(double distance, double coefficient) {
  const double x = std::abs(distance);
  if (x <= 1) return ((coefficient + 2) * x - (coefficient + 3)) * x * x + 1;
  return x < 2 ? coefficient * (((x - 5) * x + 8) * x - 4) : 0;
}

void SampleTable::add_output(const Samples& samples) {
  const size_t bytes = (samples_.size() + samples.size() + starts_.size()) * sizeof(Sample);
  if (bytes > charge_.bytes()) charge_.resize(2 * bytes);
  for (const Sample& sample : samples) samples_.push_back(sample);
  starts_.push_back(sample_count());
}

void SampleTable::clear() {
  samples_.clear();
  starts_.resize(1);
}

template <class T>
void SampleTable::interpolate(const T* from, T* to, Interval outputs, int64_t depth) const {
  const Sample* sample = samples_.data() + starts_[outputs.begin];
  if (depth == 1) {
    for (int64_t out = outputs.begin; out < outputs.end; ++out) {
      T sum = 0;
      for (const Sample* end = samples_.data() + starts_[out + 1]; sample != end; ++sample)
        sum += static_cast<T>(sample->weight) * from[sample->index];
      to[out] = sum;
    }
    return;
  }
  const StripLoops<T> loops = strip_loops<T>();
  for (int64_t out = outputs.begin; out < outputs.end; ++out) {
    std::fill_n(to + out * depth, depth, T{0});
    for (const Sample* end = samples_.data() + starts_[out + 1]; sample != end; ++sample)
      loops.add_scaled(from + sample->index * depth, sample->weight, to + out * depth, depth);
  }
}

template <class T>
void SampleTable::take_largest(const T* from, T* to) const {
  for (int64_t out = 0; out < output_count(); ++out) {
    T largest = 0;
    for (int64_t i = starts_[out]; i < starts_[out + 1]; ++i) {
      const auto weight = static_cast<T>(samples_[i].weight);
      const T term = weight == 0 ? 0 : weight * from[samples_[i].index];
      largest = i == starts_[out] ? term : std::max(largest, term);
    }
    to[out] = largest;
  }
}

template void SampleTable::interpolate(const float*, float*, Interval, int64_t) const;
template void SampleTable::interpolate(const double*, double*, Interval, int64_t) const;
template void SampleTable::take_largest(const float*, float*) const;
template void SampleTable::take_largest(const double*, double*) const;

}  // namespace troupe::core
