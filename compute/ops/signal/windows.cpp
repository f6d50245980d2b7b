// Weights over time (the cosine windows) and over frequency (MelWeightMatrix).

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

ElementType output_datatype(const Operation& operation) {
  const ElementType type = element_type_numbered(operation.integer("output_datatype", 1));
  if (!is_float(type) && !is_integer(type)) refuse_type(type);
  return type;
}

class CosineWindow final : public Op {
 public:
  using Harmonics = std::array<double, 3>;

  CosineWindow(const Operation& operation, Harmonics harmonics)
      : harmonics_(harmonics),
        type_(output_datatype(operation)),
        periodic_(operation.flag("periodic", true)) {}

  Facts infer(InputFacts in) const override {
    return {{type_, Dims{count_in(in[0], "the size", 0)}}};
  }

  void run(Inputs, Outputs out) const override {
    const int64_t size = out[0].size();
    const double period = periodic_ ? size : size - 1;
    for (int64_t i = 0; i < size; ++i) {
      const double angle = 2 * std::numbers::pi * i / period;
      set_number(
          out[0], i,
          harmonics_[0] + harmonics_[1] * std::cos(angle) + harmonics_[2] * std::cos(2 * angle));
    }
  }

 private:
  Harmonics harmonics_;
  ElementType type_;
  bool periodic_;
};

constexpr double kMelsPerDecade = 2595;
constexpr double kMelCornerHertz = 700;

double to_mels(double hertz) {
  return kMelsPerDecade * std::log10(1 + hertz / kMelCornerHertz);
}

double to_hertz(double mels) {
  return kMelCornerHertz * (std::pow(10, mels / kMelsPerDecade) - 1);
}

class MelWeightMatrix final : public Op {
 public:
  explicit MelWeightMatrix(const Operation& operation) : type_(output_datatype(operation)) {}

  Facts infer(InputFacts in) const override {
    const Dim bands = count_in(in[0], "num_mel_bins", 0);
    const Dim length = count_in(in[1], "dft_length", 0);
    return {{type_, Dims{floor_div(length, Dim(2)) + 1, bands}}};
  }

  void run(Inputs in, Outputs out) const override {
    Tensor& y = out[0];
    const int64_t bands = y.dim(1);
    const double lowest = to_mels(to_number(in[3]));
    const double step = (to_mels(to_number(in[4])) - lowest) / (bands + 2);
    const auto bin_of_edge = [&](int64_t edge) {
      const double hertz = to_hertz(lowest + edge * step);
      const double bin = std::floor((to_number(in[1]) + 1) * hertz / to_number(in[2]));
      const bool in_range = bin >= 0 && bin < y.dim(0) && step >= 0;
      if (!in_range)
        throw InputError("{} to {} Hz is no range within half the sample rate of {}",
                         to_number(in[3]), to_number(in[4]), to_number(in[2]));
      return static_cast<int64_t>(bin);
    };
    std::fill_n(y.mutable_data(), y.byte_size(), std::byte{0});
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t left = bin_of_edge(band);
      const int64_t peak = bin_of_edge(band + 1);
      const int64_t right = bin_of_edge(band + 2);
      for (int64_t bin = left; bin < peak; ++bin)
        set_number(y, bin * bands + band, 1.0 * (bin - left) / (peak - left));
      set_number(y, peak * bands + band, 1);
      for (int64_t bin = peak + 1; bin < right; ++bin)
        set_number(y, bin * bands + band, 1.0 * (right - bin) / (right - peak));
    }
  }

 private:
  ElementType type_;
};

}  // namespace

void add_windows_ops(OpTable& table) {
  using Harmonics = CosineWindow::Harmonics;
  const OpSpec window = {.since = 17, .shape_inputs = {0}};
  table.add<CosineWindow>("HannWindow", window, Harmonics{0.5, -0.5, 0});
  table.add<CosineWindow>("HammingWindow", window, Harmonics{25.0 / 46, -21.0 / 46, 0});
  table.add<CosineWindow>("BlackmanWindow", window, Harmonics{0.42, -0.5, 0.08});
  table.add<MelWeightMatrix>("MelWeightMatrix",
                             {.since = 17, .inputs = {5, 5}, .shape_inputs = {0, 1}});
}

}  // namespace troupe::core
